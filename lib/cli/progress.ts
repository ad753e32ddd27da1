import { Presets, SingleBar } from "cli-progress";

export interface ProgressBar {
  /** In the unit of the total. */
  add(amount: number): void;
  stop(): void;
}

/** Shows on a terminal only. Where the total is unknown, it shows the amount so far. */
export function progressBar(label: string, total: number | undefined, unit = "bytes"): ProgressBar {
  const format = `${label} ${total ? "{bar} {percentage}%" : `{value} ${unit}`} | {duration_formatted}`;
  const bar = new SingleBar(
    { format, stream: process.stderr, clearOnComplete: true, barsize: 30 },
    Presets.shades_classic,
  );
  bar.start(total || Number.MAX_SAFE_INTEGER, 0);
  return { add: (amount) => bar.increment(amount), stop: () => bar.stop() };
}
