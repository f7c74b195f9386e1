// Draws widgets with Microsoft's manager, over JupyterLab's kernel connection, as VS Code does.
import { KernelConnection, ServerConnection } from "@jupyterlab/services";

const beside = (name) => new URL(name, import.meta.url).href;

function loadScript(name) {
  return new Promise((onload, onerror) => {
    const script = document.createElement("script");
    document.head.append(Object.assign(script, { src: beside(name), onload, onerror }));
  });
}

async function startManager(context) {
  await loadScript("require.js");
  (await import(beside("ipywidgets.js"))).activate();
  window.vscIPyWidgets8.load();
  window.requirejs.config({ paths: { anywidget: beside("anywidget") } });

  class Socket {
    protocol = "";
    constructor() {
      context.onDidReceiveMessage(({ message }) => message && this.onmessage({ data: message }));
      setTimeout(() => this.onopen());
    }
    send = (message) => context.postMessage({ message });
    close() {}
  }
  const serializer = { serialize: (message) => message, deserialize: (message) => message };
  const serverSettings = ServerConnection.makeSettings({ WebSocket: Socket, serializer });
  const model = { id: "test", name: "python3" };
  const kernel = new KernelConnection({ model, serverSettings, commsOverSubshells: "disabled" });
  const loader = { widgetsRegisteredInRequireJs: new Set(["anywidget"]) };
  const manager = new window.vscIPyWidgets.WidgetManager(kernel, undefined, loader, () => {});
  context.postMessage({ isReady: true });
  return manager;
}

export function activate(context) {
  let starting;
  const drawn = new Map();
  const style = document.head.appendChild(document.createElement("style"));
  style.textContent = ".cell-output-ipywidget-background { background: white !important }";

  function isKnown(model) {
    return new Promise((resolve) => {
      context.onDidReceiveMessage((answer) => answer.model === model && resolve(answer.isKnown));
      context.postMessage({ model });
    });
  }

  return {
    async renderOutputItem(item, element) {
      const { model_id: id } = item.json();
      if (!(await isKnown(id))) {
        throw Object.assign(new Error(), { name: "vscode.fallbackToNextRenderer" });
      }
      if (drawn.get(element) === id) return;
      drawn.set(element, id);
      starting ??= startManager(context);
      const manager = await starting;
      while (!manager.has_model(id)) await new Promise((resolve) => setTimeout(resolve, 50));
      const node = document.createElement("div");
      element.replaceChildren(node);
      for (const each of [element, node]) each.classList.add("cell-output-ipywidget-background");
      const view = await manager.create_view(await manager.get_model(id));
      await manager.display_view(undefined, view, { node });
    },
  };
}
