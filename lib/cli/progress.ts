import { Presets, SingleBar } from "cli-progress";

export interface ProgressBar {
  /** `done` is the amount so far, in the unit of `total`. */
  update(done: number): void;
  stop(): void;
}

/** Shows on a terminal only. Where the total is unknown, it shows the amount so far. */
export function progressBar(label: string, total: number | undefined): ProgressBar {
  const format = total ? `${label} {bar} {percentage}% | {duration_formatted}` : `${label} {value} | {duration_formatted}`;
  const bar = new SingleBar({ format, stream: process.stderr, clearOnComplete: true, barsize: 30 }, Presets.shades_classic);
  bar.start(total || Number.MAX_SAFE_INTEGER, 0);
  return { update: (done) => bar.update(total ? Math.min(done, total) : done), stop: () => bar.stop() };
}
