/** Calls a command of the Python widget, by anywidget's messages. marimo lacks its `invoke`. */
import type { AnyModel } from "@anywidget/types";

type Channel = Pick<AnyModel, "on" | "off" | "send">;

/** There is no time limit, since work such as lowering a kernel is slow. */
export function invoke(
  model: Channel,
  name: string,
  msg: unknown,
  until: AbortSignal,
): Promise<unknown> {
  // Every page that shows the widget gets every answer. `randomUUID` would need HTTPS.
  const id = crypto.getRandomValues(new Uint32Array(4)).join("-");
  return new Promise((resolve, reject) => {
    until.throwIfAborted();
    function onMessage(message: { id?: unknown; response?: unknown }): void {
      if (message.id !== id) return;
      stop();
      resolve(message.response);
    }
    function onAbort(): void {
      stop();
      reject(until.reason);
    }
    function stop(): void {
      model.off("msg:custom", onMessage);
      until.removeEventListener("abort", onAbort);
    }
    model.on("msg:custom", onMessage);
    until.addEventListener("abort", onAbort);
    model.send({ id, kind: "anywidget-command", name, msg });
  });
}
