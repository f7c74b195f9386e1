// Bundles the viewer and its hosts. Run it through build.py, which generates the types first.
import { execFileSync } from "node:child_process";
import { mkdirSync, readdirSync, readFileSync, renameSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { gzipSync } from "node:zlib";
import { build, transform } from "esbuild";

const STATIC = "../kernel_ext/jitscope/static";
const DOCK_STYLES = "node_modules/dockview/dist/styles/dockview.css";
const DOCK_THEMES = /^\.dockview-(theme-|spaced)[^{}]*\{[^{}]*\}/gm;
const common = { bundle: true, minify: true, format: "esm", target: "es2023", metafile: true };
const bundledFiles = new Set();

async function bundle(entry, options = {}) {
  const result = await build({ ...common, entryPoints: [entry], write: false, ...options });
  for (const file of Object.keys(result.metafile.inputs)) bundledFiles.add(file);
  return result.outputFiles[0].text;
}

/** Every style sheet but the hosts', the theme first. The viewer puts them in its shadow root. */
async function styles() {
  const isViewers = (file) => file.endsWith(".css") && !file.startsWith("hosts");
  const sheets = readdirSync("src", { recursive: true }).filter(isViewers);
  const order = (file) => (file.startsWith("ui") ? 0 : 1);
  sheets.sort((a, b) => order(a) - order(b) || a.localeCompare(b));
  const css = sheets.map((file) => readFileSync(join("src", file), "utf8")).join("\n");
  // In a layer, the dock's own rules give way to ours. Its themes are most of its file.
  const dock = readFileSync(DOCK_STYLES, "utf8").replaceAll(DOCK_THEMES, "");
  bundledFiles.add(DOCK_STYLES);
  return (await transform(`@layer dock {${dock}}\n${css}`, { loader: "css", minify: true })).code;
}

/** What JupyterLab's own page needs. The line colours apply only inside a marked editor. */
async function labStyles() {
  const palette = readFileSync("src/ui/palette.css", "utf8");
  const css = `${readFileSync("src/hosts/lab/lab.css", "utf8")}.jitscope-marked {${palette}}`;
  return (await transform(css, { loader: "css", minify: true })).code;
}

const TEXTS = {
  "text:styles": styles,
  "text:lab-styles": labStyles,
  "text:layout-worker": () => bundle("src/graph/worker.ts", { format: "iife", charset: "utf8" }),
};

const texts = {
  name: "texts",
  setup(plugin) {
    plugin.onResolve({ filter: /^text:/ }, ({ path }) => ({ path, namespace: "text" }));
    plugin.onLoad({ filter: /./, namespace: "text" }, async ({ path }) => ({
      contents: await TEXTS[path](),
      loader: "text",
    }));
  },
};

/** The licence of every npm package that has code in a bundle. */
function licences() {
  const folders = [...bundledFiles].map((file) => file.match(/^.*node_modules\/(@[^/]+\/)?[^/]+/));
  const notices = [...new Set(folders.flatMap((match) => (match ? [match[0]] : [])))]
    .sort()
    .map((folder) => {
      const { name, version } = JSON.parse(readFileSync(join(folder, "package.json"), "utf8"));
      const file = readdirSync(folder).find((entry) => /^licen[cs]e/i.test(entry));
      return `${name} ${version}\n\n${readFileSync(join(folder, file), "utf8").trim()}\n`;
    });
  notices.unshift(readFileSync("../THIRD_PARTY_NOTICES.md", "utf8"));
  return notices.join(`\n${"-".repeat(80)}\n\n`);
}

function write(folder, name, text) {
  mkdirSync(folder, { recursive: true });
  // Renamed into place, so that a running kernel never reads half a bundle.
  const partial = join(folder, `.${name}.${process.pid}`);
  writeFileSync(partial, text);
  renameSync(partial, join(folder, name));
}

const viewer = await bundle("src/mount.tsx", { plugins: [texts], charset: "utf8" });
write(STATIC, "viewer.js", viewer);
write(STATIC, "widget.js", await bundle("src/hosts/widget.ts"));
write(STATIC, "vscode.js", await bundle("src/hosts/vscode.ts"));
write(STATIC, "article.js", await bundle("src/hosts/article.ts"));
const script = await bundle("src/hosts/page.ts");
write(STATIC, "licenses.txt", licences());
const template = readFileSync("src/share/page.html", "utf8")
  .replace('"@script@"', () => script)
  .replace("@licenses@", () => licences().replaceAll("<", "&lt;"));
write(STATIC, "page.html", template);

if (!process.argv.includes("--no-lab")) {
  // JupyterLab provides its packages, and its builder makes the viewer a chunk that loads on first
  // use. With splitting, the two entry points have one copy of the modules that they share.
  rmSync("build/hosts/lab", { recursive: true, force: true });
  await build({
    ...common,
    entryPoints: ["src/hosts/lab/renderer.ts", "src/hosts/lab/plugin.ts"],
    outdir: "build/hosts/lab",
    splitting: true,
    packages: "external",
    external: ["../../mount", "../../page-parts"],
    plugins: [texts],
  });
  write("build", "mount.js", viewer);
  const parts = { template, viewer: gzipSync(viewer).toString("base64") };
  write("build", "page-parts.js", `export default ${JSON.stringify(parts)};`);
  // Outside our own package's "type": "module", the builder resolves "../../mount" with no suffix.
  write("build", "package.json", "{}");
  const builder = "node_modules/@jupyter/builder/lib/build-labextension.js";
  const core = "node_modules/@jupyterlab/core-meta/core.package.json";
  execFileSync(process.execPath, [builder, "--core-package-file", core, "."]);
}
