/** Runs Graphviz off the main thread: DOT in, `{ json }` or `{ error }` out. */
import { Graphviz } from "@hpcc-js/wasm-graphviz";

// A first layout compiles most of Graphviz, so one is done while the report is still being read.
const loading = Graphviz.load().then((graphviz) => {
  graphviz.layout(
    'digraph { subgraph cluster_0 { label="x"; a -> b -> c } a -> c }',
    "json",
    "dot",
  );
  return graphviz;
});

self.onmessage = async ({ data }: MessageEvent<string>) => {
  try {
    self.postMessage({ json: (await loading).layout(data, "json", "dot") });
  } catch (error) {
    self.postMessage({ error: String(error) });
  }
};
