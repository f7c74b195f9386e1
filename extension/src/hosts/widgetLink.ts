/**
 * Ties a view to the Python widget. The widget's model and a host's renderer load apart and
 * in either order, so they meet through a page-wide table, under the key in the payload.
 */
import type { AnyModel } from "@anywidget/types";
import type { View } from "../mount";
import { invoke } from "./commands";

export interface Traits {
  _payload: { key: string; gzip: string };
  _assets: string;
  _status: string;
  _cell: string;
  selection: unknown;
}

export interface Link {
  model: AnyModel<Traits>;
  /** Aborted when the widget is closed, or its kernel has gone. */
  signal: AbortSignal;
}

interface Meeting {
  link: Promise<Link>;
  offer(link: Link): void;
}

const page = globalThis as { jitscopeLinks?: Map<string, Meeting> };

function meeting(key: string): Meeting {
  page.jitscopeLinks ??= new Map();
  let found = page.jitscopeLinks.get(key);
  if (!found) {
    const { promise, resolve } = Promise.withResolvers<Link>();
    found = { link: promise, offer: resolve };
    page.jitscopeLinks.set(key, found);
  }
  return found;
}

export function offerLink(link: Link): void {
  const { key } = link.model.get("_payload");
  meeting(key).offer(link);
  link.signal.addEventListener("abort", () => page.jitscopeLinks?.delete(key));
}

/** Never settles if no kernel holds the widget, as in a saved notebook. */
export function awaitLink(key: string): Promise<Link> {
  return meeting(key).link;
}

/** Keeps the selection and the report in step with Python, until either side goes. */
export function connect(view: View, { model, signal }: Link, until: AbortSignal): void {
  const ended = AbortSignal.any([signal, until]);
  if (ended.aborted) return;
  const fromPython = () => view.select(model.get("selection"));
  const newReport = () => void view.update(model.get("_payload"));
  const newStatus = () => {
    // The last report comes with the end of the status, but its event may be the later one.
    if (!model.get("_status")) newReport();
    view.progress(model.get("_status"));
  };
  const toPython = (selection: unknown) => {
    model.set("selection", selection);
    model.save_changes();
  };
  if (view.selection) toPython(view.selection);
  else fromPython();
  model.on("change:selection", fromPython);
  model.on("change:_payload", newReport);
  model.on("change:_status", newStatus);
  // A running cell may have got further while the link was being made.
  newReport();
  newStatus();
  const stopListening = view.onSelect(toPython);
  view.connect(async (command, message) => {
    const answer = await invoke(model, command, message, ended);
    // A view of a reopened notebook starts from the saved output, which may be behind the widget.
    await view.update(model.get("_payload"));
    return answer;
  });
  ended.addEventListener("abort", () => {
    model.off("change:selection", fromPython);
    model.off("change:_payload", newReport);
    model.off("change:_status", newStatus);
    view.progress("");
    stopListening();
    view.connect(null);
  });
}
