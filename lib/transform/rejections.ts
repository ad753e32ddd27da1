import { Refusal, Stop } from "../base/errors.ts";
import type { ChangeId, LoggedChange } from "../log/logged-change.ts";
import type { Window } from "../log/window.ts";
import type { Image } from "../model/change.ts";
import type { Obstacle } from "../ordering/late/verdict.ts";
import type { TableName } from "../schema/table.ts";
import { tableNamedIn } from "../sources/producers.ts";
import type { StaleMarks } from "./stale-marks.ts";

export interface Rejection {
  readonly reason: string;
  /** Set where the other image of an update was delivered. */
  readonly image: Image | undefined;
}

/** The changes of one round that are to go to quarantine. */
export class Rejections {
  readonly byId = new Map<ChangeId, Rejection>();
  private readonly window: Window;
  private readonly stale: StaleMarks;
  private readonly stopsOnBadRecord: boolean;

  constructor(window: Window, stale: StaleMarks, stopsOnBadRecord: boolean) {
    this.window = window;
    this.stale = stale;
    this.stopsOnBadRecord = stopsOnBadRecord;
  }

  /** For a change that is sound, but must not take effect now. Its table is marked, unless it is right without it. */
  setAside(id: ChangeId, { reason, image, isHarmless }: Obstacle): void {
    const change = this.window.at(id);
    const table = isHarmless || this.byId.has(id) ? undefined : tableOf(change);
    if (table) this.stale.quarantined(table, change.kind === "unreadable" ? change.firstArrivalMs : undefined);
    this.byId.set(id, { reason, image: this.byId.has(id) ? undefined : image });
  }

  /** For a change that has come back from quarantine, before it is dealt with anew. */
  redriven(change: LoggedChange): void {
    const standsForDiscard = change.kind === "empty" && !change.wasUnreadable;
    if (standsForDiscard) this.stale.discarded();
    const table = change.opensMessage ? tableOf(change) : undefined;
    if (table) this.stale.redriven(table);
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
    this.setAside(id, { reason: error.message, image });
  }
}

function tableOf(change: LoggedChange): TableName | undefined {
  if (change.kind === "unreadable") return tableNamedIn(change.unreadable().bytes);
  if (!change.isRow && change.kind !== "ddl") return undefined;
  const { database, table: name } = change.isRow ? change.shape : change.ddl();
  return name === "" ? undefined : { database, name };
}
