/** Keeps a sink's place inside a round in the changefeed's item. A round that is published quickly costs no write. */
import type { Runtime } from "../base/runtime.ts";
import type { Bookmark } from "../sinks/sink.ts";
import type { ChangefeedItem } from "./item.ts";
import type { Round } from "./rounds.ts";

/** About this much publishing is repeated after a crash. */
const SAVE_EVERY_MS = 2000;

export class RoundBookmark implements Bookmark {
  mark: unknown;
  /** Someone else has written the item: an operator, or another invocation. */
  isOvertaken = false;
  private readonly item: ChangefeedItem;
  private readonly round: Round;
  private readonly runtime: Runtime;
  private readonly hasTime: () => boolean;
  /** When publishing would have begun, had it gone on without a break. */
  private readonly beganMs: number;
  private advancedMs: number;
  private savedMs: number;
  private savedMark: unknown;
  private isSaving = false;

  constructor(item: ChangefeedItem, round: Round, runtime: Runtime, hasTime: () => boolean) {
    const saved = item.state.bookmark?.round === round.number ? item.state.bookmark : undefined;
    this.item = item;
    this.round = round;
    this.runtime = runtime;
    this.hasTime = hasTime;
    this.mark = this.savedMark = saved?.mark;
    this.advancedMs = this.savedMs = runtime.nowMs();
    this.beganMs = this.savedMs - (saved?.spentMs ?? 0);
  }

  get spentMs(): number {
    return this.runtime.nowMs() - this.beganMs;
  }

  async advance(mark: unknown): Promise<boolean> {
    this.mark = mark;
    this.advancedMs = this.runtime.nowMs();
    if (this.advancedMs - this.savedMs >= SAVE_EVERY_MS) await this.save();
    return !this.isOvertaken && this.hasTime();
  }

  async forget(): Promise<void> {
    this.mark = undefined;
    await this.save();
  }

  /** Time after the last advance is left out: an outage says nothing of the sink's pace. */
  async save(): Promise<void> {
    if (this.isSaving || this.isOvertaken || this.mark === this.savedMark) return;
    const { mark, advancedMs } = this;
    this.isSaving = true;
    try {
      this.isOvertaken = !(await this.item.keepPlace(this.round, mark, advancedMs - this.beganMs));
      [this.savedMark, this.savedMs] = [mark, advancedMs];
    } finally {
      this.isSaving = false;
    }
  }
}
