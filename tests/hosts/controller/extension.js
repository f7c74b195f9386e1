// Runs a notebook's cells in the kernel that the test has started, and relays that kernel's messages
// to the widget manager. What it does with outputs is what Microsoft's Jupyter extension does.
const { spawn } = require("node:child_process");
const { randomUUID } = require("node:crypto");
const { createInterface } = require("node:readline");
const vscode = require("vscode");

const { NotebookCellOutput: Output, NotebookCellOutputItem: Item } = vscode;

/** Vendors' types come first, and keep the order that the kernel gave them. */
function itemsOf({ data }) {
  const rank = (mime) => ["application/vnd.", "text/html", ""].findIndex((s) => mime.startsWith(s));
  return Object.keys(data)
    .sort((a, b) => rank(a) - rank(b))
    .map((mime) => (mime.endsWith("json") ? Item.json : Item.text)(data[mime], mime));
}

exports.activate = () => {
  const [python, ...rest] = JSON.parse(process.env.JITSCOPE_TEST_RELAY);
  const relay = spawn(python, rest, { stdio: ["pipe", "pipe", "inherit"] });
  const send = (message) => relay.stdin.write(`${JSON.stringify(message)}\n`);
  const renderer = vscode.notebooks.createRendererMessaging("widgets");
  const requests = new Map();
  const models = new Set();
  /** The manager starts with the first widget that is drawn, and is then told what it missed. */
  const missed = [];
  let editor;

  createInterface({ input: relay.stdout }).on("line", (line) => {
    const message = JSON.parse(line);
    if (message.header.msg_type === "comm_open") models.add(message.content.comm_id);
    requests.get(message.parent_header.msg_id)?.(message);
    if (editor) renderer.postMessage({ message }, editor);
    else missed.push(message);
  });

  renderer.onDidReceiveMessage(({ editor: from, message: { model, isReady, message } }) => {
    if (model) renderer.postMessage({ model, isKnown: models.has(model) }, from);
    if (message) send(message);
    if (!isReady) return;
    editor = from;
    for (const message of missed.splice(0)) renderer.postMessage({ message }, editor);
  });

  async function run(cell) {
    const execution = controller.createNotebookCellExecution(cell);
    execution.start(Date.now());
    await execution.clearOutput();
    const header = { msg_id: randomUUID(), msg_type: "execute_request", version: "5.3" };
    const displays = new Map();
    let success = true;
    await new Promise((finish) => {
      requests.set(header.msg_id, ({ header: { msg_type: type }, content }) => {
        const id = content.transient?.display_id;
        if (type === "display_data" || type === "execute_result") {
          displays.set(id, new Output(itemsOf(content), { outputType: "display_data" }));
          execution.appendOutput(displays.get(id));
        } else if (type === "update_display_data") {
          execution.replaceOutputItems(itemsOf(content), displays.get(id));
        } else if (type === "error") {
          success = false;
          execution.appendOutput(new Output([Item.stderr(content.traceback.join("\n"))]));
        } else if (content.execution_state === "idle") finish();
      });
      send({
        channel: "shell",
        header: { ...header, session: "controller", username: "" },
        parent_header: {},
        metadata: { cellId: cell.document.uri.toString() },
        content: { code: cell.document.getText(), silent: false },
      });
    });
    execution.end(success, Date.now());
  }

  const controller = vscode.notebooks.createNotebookController("test", "jupyter-notebook", "Test");
  controller.executeHandler = async (cells) => {
    for (const cell of cells) await run(cell);
  };
};
