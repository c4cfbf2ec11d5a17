# Build from the repository's root: docker build -f deploy/Dockerfile -t stretto .
FROM python:3.13-slim AS build
RUN pip install --no-cache-dir uv && uv venv /opt/stretto
WORKDIR /source
COPY . .
RUN uv pip install --python /opt/stretto --no-editable --compile-bytecode "./packages/studio[temporal]"

FROM python:3.13-slim
RUN useradd --create-home --uid 1000 stretto
COPY --from=build /opt/stretto /opt/stretto
ENV PATH=/opt/stretto/bin:$PATH STRETTO_HOME=/home/stretto/.stretto
USER stretto
WORKDIR /blueprints
EXPOSE 8080
ENTRYPOINT ["stretto"]
CMD ["serve", "--host", "0.0.0.0"]
