import { Refusal, Stop } from "../base/errors.ts";
import type { ChangeId } from "../log/logged-change.ts";
import type { Window } from "../log/window.ts";
import type { Image } from "../model/change.ts";

export interface Rejection {
  readonly reason: string;
  /** Set where the other image of an update was delivered. */
  readonly image: Image | undefined;
}

/** The changes of one round that are to go to quarantine. */
export class Rejections {
  readonly byId = new Map<ChangeId, Rejection>();
  private readonly window: Window;
  private readonly stopsOnBadRecord: boolean;

  constructor(window: Window, stopsOnBadRecord: boolean) {
    this.window = window;
    this.stopsOnBadRecord = stopsOnBadRecord;
  }

  /** For a change that is sound, but must not take effect now. */
  setAside(id: ChangeId, reason: string, image?: Image): void {
    this.byId.set(id, { reason, image: this.byId.has(id) ? undefined : image });
  }

  /** For a record that cannot be read or written. Any error but a `Refusal` is thrown on. */
  refuse(id: ChangeId, error: unknown, image?: Image): void {
    if (!(error instanceof Refusal)) throw error;
    if (this.stopsOnBadRecord) {
      throw new Stop(
        "bad-record",
        `Bad record (${this.window.describe(id)}): ${error.message}`,
        'To set such records aside and go on, use on-bad-record = "quarantine".',
      );
    }
    this.setAside(id, error.message, image);
  }
}
