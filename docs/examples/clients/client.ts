// Runs a workflow through the generated TypeScript types: npx tsx client.ts URL WORKFLOW INPUT
import createClient from "openapi-fetch";
import type { paths } from "./stretto.js";

const [baseUrl, workflow, input] = process.argv.slice(2);
const headers = { authorization: `Bearer ${process.env.STRETTO_API_KEY}` };
const api = createClient<paths>({ baseUrl, headers });

const started = await api.POST("/api/runs", { body: { workflow, input } });
if (started.error) throw new Error(started.error.error.message);
for (;;) {
  const { data: run, error } = await api.GET("/api/runs/{run_id}", {
    params: { path: { run_id: started.data.id }, query: { wait: 30 } },
  });
  if (error) throw new Error(error.error.message);
  if (run.status !== "queued" && run.status !== "running") {
    console.log(run.status, run.output);
    break;
  }
}
