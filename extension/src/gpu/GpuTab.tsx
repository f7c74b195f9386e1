import { useMemo } from "preact/hooks";
import { ExactToggle } from "../panes/ExactToggle";
import { KernelCode } from "../panes/KernelCode";
import type { Target } from "../report/generated";
import { useStore } from "../state/store";
import type { Tab } from "../tabs/tab";
import { Absent } from "../ui/Absent";
import { Chip, Empty, Prose, Scroll, Section } from "../ui/blocks";
import { Figures } from "./Launch";
import { Lowered } from "./Lowered";
import { useLowering } from "./lowering";
import { gridText, isTriton, settingsText, type TritonKernel } from "./stages";
import { DIFFERENCES, TargetFailure, targetOnShow } from "./Target";

export const gpuTab: Tab = {
  title: "GPU",
  intro:
    "On a GPU, Inductor writes Triton: one program for each block of the data. Triton lowers that to machine code, once per launch config.",
  View: Gpu,
  hint: "`--target sm_90` adds Triton, PTX and SASS, with no GPU.",
  needs: [
    "code for absent GPUs",
    "hand-written Triton kernels",
    "launch configs of Triton kernels",
  ],
  isEmpty: ({ index }) => index.value.report.targets.every(({ is_cpu }) => is_cpu),
  explains: ["absent_gpu", "triton_launch"],
};

function Gpu() {
  const store = useStore();
  const target = targetOnShow(store);
  const focus = useLowering().focus.value;
  const kernel = isTriton(focus) ? focus : store.kernels.value.find(isTriton);
  const owners = useMemo(() => (kernel ? [kernel] : []), [kernel]);
  if (!target || target.is_cpu) {
    const other = store.index.value.report.targets.find(({ is_cpu }) => !is_cpu);
    return (
      <Empty title="No GPU on show">
        <Prose
          text={
            other
              ? `Switch the target to \`${other.name}\`, at the top.`
              : "Add `--target h100` to see the code for a GPU. None needs to be present."
          }
        />
      </Empty>
    );
  }
  if (!kernel && target.failures.length) return <TargetFailure target={target} />;
  return (
    <div class="gpu-tab">
      {kernel ? (
        <KernelCode
          owners={owners}
          stage=""
          language="python"
          origin="stages"
          controls={<ExactToggle />}
        />
      ) : (
        <Absent scope="code" title="No Triton kernel">
          This graph only calls libraries, or makes views.
        </Absent>
      )}
      <Scroll>
        {kernel && (
          <Section title={`On the ${target.card}`}>
            <Lowered kernel={kernel}>
              <Figures kernel={kernel} />
              <Configs kernel={kernel} />
            </Lowered>
          </Section>
        )}
        {!target.present && <Caveats target={target} />}
      </Scroll>
    </div>
  );
}

function Configs({ kernel }: { kernel: TritonKernel }) {
  const lowering = useLowering();
  const isAttached = !!useStore().request.value;
  const { configs, chosen, lowered } = kernel.launch;
  return (
    <table class="gpu-configs" aria-label="Launch configs">
      <thead>
        <tr>
          <th>Candidate config</th>
          <th>Warps</th>
          <th>Stages</th>
          <th>Grid</th>
        </tr>
      </thead>
      <tbody>
        {configs.map((config, at) => (
          <tr>
            <td>
              <label title={isAttached ? undefined : "Another config needs a running kernel."}>
                <input
                  type="radio"
                  checked={at === lowered}
                  disabled={!isAttached && at !== lowered}
                  onChange={() => void lowering.lower(kernel, at)}
                />
                <code>{settingsText(config) || "no constants"}</code>
                {at === chosen && <Chip tone="good">ran</Chip>}
              </label>
            </td>
            <td>{config.warps}</td>
            <td>{config.stages}</td>
            <td>{gridText(config)}</td>
          </tr>
        ))}
      </tbody>
    </table>
  );
}

function Caveats({ target }: { target: Target }) {
  return (
    <Section title="Not run on a GPU">
      <p>
        The real compiler made this code for {target.name}, from published figures for the card.
        That has not yet been compared with a real GPU, which may choose differently:
      </p>
      <ul class="gpu-caveats">
        {DIFFERENCES.map((text) => (
          <li>
            <Prose text={text} />
          </li>
        ))}
      </ul>
    </Section>
  );
}
