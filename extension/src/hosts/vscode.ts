/** VS Code's notebook renderer. It needs no kernel, so saved notebooks stay interactive. */
import type { PageParts } from "../share/offlinePage";
import { LinkedView, runOf } from "./linkedView";
import { importViewer } from "./loadViewer";

/** As much of the `vscode-notebook-renderer` API as is used. */
interface OutputItem {
  id: string;
  json(): unknown;
}

/** `jitscope vscode` puts this module beside the renderer. */
const PARTS = "./parts.js";

export async function activate() {
  const parts: PageParts = (await import(new URL(PARTS, import.meta.url).href)).default;
  const viewer = await importViewer(parts.viewer);
  const shown = new Map<string, { linked: LinkedView; box: HTMLElement; run: unknown }>();

  /** With no id, all outputs go. */
  function disposeOutputItem(id?: string): void {
    for (const [key, { linked, box }] of shown) {
      // An output that another renderer handed on to us is reported only to that one.
      if (id !== undefined && key !== id && box.isConnected) continue;
      linked.dispose();
      shown.delete(key);
    }
  }

  function renderOutputItem(item: OutputItem, element: HTMLElement): void {
    const payload = item.json();
    const run = runOf(payload);
    const before = shown.get(item.id);
    // A cell's next run may get the same id and element as its last.
    if (before?.box.parentElement === element && before.run === run) {
      before.linked.update(payload);
      return;
    }
    disposeOutputItem(item.id);
    const box = document.createElement("div");
    element.replaceChildren(box);
    const linked = new LinkedView(viewer, box, payload, { pageParts: async () => parts });
    shown.set(item.id, { linked, box, run });
  }

  return { renderOutputItem, disposeOutputItem };
}
