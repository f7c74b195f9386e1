/** The keys that belong to the explorer as a whole. */
import { isSearching } from "../search/isSearching";
import type { Store } from "../state/store";
import { isInOutputFrame } from "../ui/outputFrame";
import type { Trail } from "./trail";

/** Running the cell and saving the notebook should work from inside the explorer too. */
function isForNotebook({ key, shiftKey, ctrlKey, metaKey }: KeyboardEvent): boolean {
  const isCommand = ctrlKey || metaKey;
  return (key === "Enter" && (shiftKey || isCommand)) || (key === "s" && isCommand);
}

/** JupyterLab ignores all keys from the explorer, so it gets a copy while it does not. */
function passToNotebook(host: HTMLElement, event: KeyboardEvent): void {
  delete host.dataset.lmSuppressShortcuts;
  if (!host.dispatchEvent(new KeyboardEvent(event.type, event))) event.preventDefault();
  host.dataset.lmSuppressShortcuts = "true";
}

/** One thing at a time, innermost first. A search box has had its turn by now. */
function stepOut(host: HTMLElement, store: Store): void {
  const menu = host.shadowRoot?.querySelector<HTMLElement>("[popover=auto]:popover-open");
  if (menu) menu.hidePopover();
  else if (store.selection.value) store.select(null);
  else store.fullWindow.value = false;
}

function isTyping(event: KeyboardEvent): boolean {
  const [target] = event.composedPath();
  const takesText = "textarea, input:not([type=checkbox], [type=radio], [type=range])";
  return target instanceof HTMLElement && target.matches(takesText);
}

function opensSearch(event: KeyboardEvent): boolean {
  const isCommand = event.ctrlKey || event.metaKey;
  // Some layouts need Shift for a slash.
  const isShortcut = isCommand ? event.key === "k" && !event.altKey : event.key === "/";
  return isShortcut && !isTyping(event);
}

export function onKeyDown(event: KeyboardEvent, host: HTMLElement, store: Store | null): void {
  if (isForNotebook(event)) {
    // Other hosts get the key itself. VS Code's widgets are Lumino's too.
    const isInJupyterLab = host.closest(".lm-Widget") && !isInOutputFrame();
    if (event.isTrusted && isInJupyterLab) passToNotebook(host, event);
  } else if (store && opensSearch(event)) {
    event.preventDefault();
    event.stopPropagation();
    isSearching(store).value = true;
  } else if (event.key === "Escape" && store && !event.defaultPrevented) {
    event.preventDefault();
    stepOut(host, store);
  }
}

/**
 * VS Code and marimo take any key that leaves the explorer as a command, such as `d d` to delete
 * the cell. Their shortcuts with Ctrl or a function key go on, unless the explorer has used them.
 */
export function keepKey(event: KeyboardEvent): void {
  if (isForNotebook(event)) return;
  const isShortcut = event.ctrlKey || event.metaKey || /^F\d+$/.test(event.key);
  const editsText =
    isTyping(event) && /^([ayz]|Arrow.*|Backspace|Delete|Home|End)$/i.test(event.key);
  if (!isShortcut || editsText || event.defaultPrevented) event.stopPropagation();
}

/** Comes before the views, which have their own use for the arrows. With no `trail`, the browser's. */
export function onBackOrForward(event: KeyboardEvent, trail: Trail | undefined): void {
  // On a Mac, Alt and an arrow move by a word in a text box.
  if (!event.altKey || isTyping(event) || !["ArrowLeft", "ArrowRight"].includes(event.key)) return;
  event.stopPropagation();
  if (!trail) return;
  event.preventDefault();
  trail.go(event.key === "ArrowLeft" ? -1 : 1);
}
