import { Refusal, Stop } from "../base/errors.ts";
import type { Window } from "../log/window.ts";
import type { Half } from "../ordering/halves.ts";

export interface Rejection {
  readonly reason: string;
  /** Set where the other half of an update was delivered. */
  readonly half: Half | undefined;
}

/** Where a record came from, for people. */
export function describeOrigin(window: Window, entry: number): string {
  const { sequence, line, part } = window.origin(entry);
  const { shard, info } = window.sliceOf(entry);
  const record =
    line > 0 && info.source ? `${info.source}, line ${line}` : `${info.source ?? shard}, sequence ${sequence}`;
  return part > 0 ? `${record}, part ${part}` : record;
}

/** The entries of one round that are to go to quarantine. */
export class Rejections {
  readonly byEntry = new Map<number, Rejection>();
  private readonly window: Window;
  private readonly stopsOnBadRecord: boolean;

  constructor(window: Window, stopsOnBadRecord: boolean) {
    this.window = window;
    this.stopsOnBadRecord = stopsOnBadRecord;
  }

  /** For a change that is sound, but must not take effect now. */
  setAside(entry: number, reason: string, half?: Half): void {
    this.byEntry.set(entry, { reason, half: this.byEntry.has(entry) ? undefined : half });
  }

  /** For a record that cannot be read or written. Any error but a `Refusal` is thrown on. */
  refuse(entry: number, error: unknown, half?: Half): void {
    if (!(error instanceof Refusal)) throw error;
    if (this.stopsOnBadRecord) {
      throw new Stop(
        "bad-record",
        `Bad record (${describeOrigin(this.window, entry)}): ${error.message}`,
        'To set such records aside and go on, use on-bad-record = "quarantine".',
      );
    }
    this.setAside(entry, error.message, half);
  }
}
