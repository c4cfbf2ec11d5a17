name: Release

# One tag, such as patterns-v0.2.0, publishes one package. CONTRIBUTING.md has the steps.
on:
  push:
    tags: ["*-v[0-9]*"]

permissions:
  contents: read

jobs:
  build:
    runs-on: ubuntu-latest
    timeout-minutes: 30
    outputs:
      project: ${{ steps.name.outputs.project }}
    steps:
      - uses: actions/checkout@v5
        with:
          fetch-depth: 0 # the check reads the other packages' tags
          persist-credentials: false
      - uses: astral-sh/setup-uv@v7
        with:
          python-version: "3.11"
          enable-cache: false
      - id: name
        run: |
          package=${GITHUB_REF_NAME%-v*}
          project=stretto-$package
          echo "package=$package" >>"$GITHUB_OUTPUT"
          echo "project=${project/stretto-stretto/stretto}" >>"$GITHUB_OUTPUT"
      - run: git merge-base --is-ancestor HEAD origin/main
      - run: uv run tools/release.py check "$GITHUB_REF_NAME"
      - run: uv run tools/test_wheels.py "$PACKAGE"
        env:
          PACKAGE: ${{ steps.name.outputs.package }}
      - run: uv build --package "$PROJECT" --no-sources --out-dir dist
        env:
          PROJECT: ${{ steps.name.outputs.project }}
          STRETTO_RELEASE: "1"
      - uses: actions/upload-artifact@v4
        with:
          name: dist
          path: dist
          if-no-files-found: error

  # Only this job may ask for a token, and it runs none of the project's code.
  publish:
    needs: build
    runs-on: ubuntu-latest
    timeout-minutes: 10
    environment: ${{ needs.build.outputs.project }}
    permissions:
      id-token: write
    steps:
      - uses: actions/download-artifact@v5
        with:
          name: dist
          path: dist
      - uses: pypa/gh-action-pypi-publish@release/v1
