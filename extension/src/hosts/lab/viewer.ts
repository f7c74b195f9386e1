/** The builder makes each of these a chunk of its own, which loads on first use. */
import type { Viewer } from "../loadViewer";

export const loadViewer = (): Promise<Viewer> => import("../../mount");

export const pageParts = async () => (await import("../../page-parts")).default;
