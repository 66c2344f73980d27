// Uses the types that openapi-typescript generated. Takes a server's URL and a token.

import createClient from "openapi-fetch";
import type { components, paths } from "./fleet-api.js";

declare const process: { argv: string[] };
type Workload = components["schemas"]["Workload"];

const [baseUrl, token] = process.argv.slice(2);
const connect = (token: string) =>
  createClient<paths>({ baseUrl, headers: { Authorization: `Bearer ${token}` } });
const client = connect(token);
const asItIs = (file: string) => file;

const receipt = await client.POST("/v1/profiles", {
  body: {
    name: "new",
    labels: { rack: "a1" },
    gpus: [{ vendor: "nvidia", name: "NVIDIA B200", memory_bytes: 192_265_846_784 }],
  },
});
const beat = await client.POST("/v1/hosts/{name}/heartbeat", {
  params: { path: { name: "new" } },
  body: { digest: receipt.data!.digest },
});
const page = await client.GET("/v1/hosts", {
  params: { query: { q: "nvfp4", include: ["stale"] } },
});
const host = await client.GET("/v1/hosts/{name}", { params: { path: { name: "new" } } });
const workload: Workload = { kind: "gemm", m: 8192, n: 8192, k: 8192, dtype: "bf16" };
const ranking = await client.POST("/v1/predict", { body: { workload } });
const hostlist = await client.GET("/v1/exports/{format}", {
  params: { path: { format: "hostlist" }, query: { q: "nvfp4" } },
  parseAs: "text",
});
const imported = await client.POST("/v1/imports", {
  body: '{"name": "from-file"}',
  bodySerializer: asItIs,
});
const overlay = await client.PUT("/v1/catalog/overlay", {
  body: "# nothing yet",
  bodySerializer: asItIs,
});
const misspelt = await client.GET("/v1/names", { params: { query: { q: "fp8 and nvpf4" } } });
const missing = await client.GET("/v1/hosts/{name}", { params: { path: { name: "nobody" } } });
const refused = await connect("wrong").GET("/v1/names");

// @ts-expect-error: a workload has only the fields of its kind.
const mixed: Workload = { kind: "llm", m: 8192, n: 8192, k: 8192, dtype: "bf16" };
// @ts-expect-error: a label's value is text.
const numbered: components["schemas"]["Profile"] = { name: "new", labels: { rack: 1 } };

const seen = {
  heartbeat: beat.response.status,
  matches: page.data!.hosts.map((one) => [one.name, one.labels.rack, one.gpus![0].memory_bytes]),
  profile: host.data!.profile.gpus![0].name,
  ranking: ranking.data!.results.map((result) => [result.host, result.flops]),
  hostlist: hostlist.data,
  imported: imported.data!.added,
  overlay: overlay.data!.text,
  errors: [misspelt, missing, refused].map(({ error }) => [error!.status, error!.code]),
  place: [misspelt.error!.place!.start, misspelt.error!.place!.end],
};
console.log(JSON.stringify(seen));
