/** Which kernel with lower stages is in focus, and the requests to Python to lower one. */
import { computed, signal } from "@preact/signals";
import type { Kernel } from "../report/generated";
import { errorOf, perStore, type Store } from "../state/store";
import { selectedSourceLine } from "./links";
import { isTriton } from "./stages";

export class Lowering {
  readonly #store: Store;
  #lastFocus: number | null = null;
  /** The ids of the kernels that Python is working on. */
  readonly pending = signal<ReadonlySet<number>>(new Set());
  /** What Python answered to the last request for each kernel: an error, or nothing. */
  readonly answers = signal<ReadonlyMap<number, string>>(new Map());

  /** As they were after Python's answer. Recompiling brings them back without their stages. */
  readonly answered = new WeakSet<Kernel>();

  /** The kernel that the selection is in. It stays while the selection is in none. */
  readonly focus = computed(() => {
    const all = this.#store.kernels.value;
    // A GPU's graph may have C++ kernels too, but it opens on Triton.
    const kernels = [...all.filter(isTriton), ...all.filter(({ build }) => build)];
    const lit = kernels.filter(({ id }) => this.#store.highlight.value.kernels.has(id));
    const candidates = lit.length ? lit : kernels;
    const focus = candidates.find(({ id }) => id === this.#lastFocus) ?? candidates[0];
    this.#lastFocus = focus?.id ?? this.#lastFocus;
    return focus;
  });

  constructor(store: Store) {
    this.#store = store;
  }

  async lower(kernel: Kernel, config: number | null = null): Promise<void> {
    const store = this.#store;
    const request = store.request.value;
    if (!request || this.pending.value.has(kernel.id)) return;
    // The listings are about to change, but the Triton line behind a selected instruction stays.
    const index = kernel.launch && selectedSourceLine(kernel, store.selection.value);
    if (index !== null)
      store.select({ kind: "code", owner: kernel.id, stage: "", index }, "stages");
    this.pending.value = new Set(this.pending.value).add(kernel.id);
    const answer = await errorOf(request("lower", { kernel: kernel.id, config }));
    this.answered.add(store.index.value.get("Kernel", kernel.id) ?? kernel);
    this.answers.value = new Map(this.answers.value).set(kernel.id, answer);
    this.pending.value = new Set([...this.pending.value].filter((id) => id !== kernel.id));
  }

  failure(kernel: Kernel): string {
    return this.answers.value.get(kernel.id) || (kernel.launch ?? kernel.build)?.error || "";
  }
}

export const useLowering = perStore((store) => new Lowering(store));
