/** Sees each transaction before it is delivered, and marks the tables whose changes are incomplete or cannot be ordered. */
import type { ChangeBatch, ChangeId, LoggedChange } from "../log/logged-change.ts";
import type { Position } from "../model/position.ts";
import type { CommitClock } from "../ordering/commit-clock.ts";
import { type Endings, followEndings, type InView } from "../ordering/endings.ts";
import { keysOf } from "../ordering/keys.ts";
import type { Verdicts } from "../ordering/late/judge.ts";
import { compareSending, orderStatements } from "../ordering/statements.ts";
import { semanticsOf } from "../sources/producers.ts";
import { GapMarks, type StoredGaps } from "./gap-marks.ts";
import type { Tables } from "./tables.ts";

const COMPRESSED = "The changes of a compressed transaction could not be put in order for certain.";
const RESENT = "It has no key, and a change to it was probably sent again, which cannot be told from two equal rows.";
const WRAPPED = "A change came late from a binlog file that had passed 4 GiB, so its place cannot be told.";

export interface StoredContinuity {
  readonly gaps?: StoredGaps | undefined;
  readonly sent?: Sent | undefined;
  readonly endings?: Endings | undefined;
}

/** The last change released, where its steps go by statement. */
interface Sent {
  readonly position: Position;
  readonly sentUs: number;
  /** A hash of its images, if its transaction was seen to be compressed. */
  readonly content?: number | undefined;
}

export interface ContinuityParts {
  readonly changes: ChangeBatch;
  readonly tables: Tables;
  readonly wrappedFiles: readonly number[];
  readonly clock: CommitClock;
}

export class Continuity {
  private readonly parts: ContinuityParts;
  readonly gaps: GapMarks;
  /** As the round began. Only its first transaction can go on from there. */
  private readonly sent: Sent | undefined;
  private last: ChangeId | undefined;
  private isLastCompressed = false;
  private endings: Endings | undefined;

  constructor(parts: ContinuityParts, progress: { readonly continuity?: StoredContinuity | undefined } | undefined) {
    this.parts = parts;
    this.gaps = new GapMarks(parts.changes, parts.tables.stale, progress ? progress.continuity?.gaps : { open: [] });
    this.sent = progress?.continuity?.sent;
    this.endings = progress?.continuity?.endings;
  }

  /** When the first report arrived whose changes are still awaited. */
  get dueMs(): number {
    return (this.endings?.awaited ?? []).reduce((ms, { arrivalMs }) => Math.min(ms, arrivalMs), Infinity);
  }

  /** Call it before anything is delivered, so that a load or a TRUNCATE in the same round can clear what it marks. */
  heed(view: Pick<InView, "reports" | "read" | "released">, ripeBeforeMs: number): void {
    const { changes, tables } = this.parts;
    const endings = followEndings(this.endings, { ...view, changes, tail: this.gaps.tail() });
    if (!endings) return;
    const missed = endings.awaited.filter(({ arrivalMs }) => arrivalMs < ripeBeforeMs);
    this.endings = { ...endings, awaited: endings.awaited.filter(({ arrivalMs }) => arrivalMs >= ripeBeforeMs) };
    // A table of which the stream has carried nothing may be kept out of it on purpose.
    const read = missed.length > 0 ? view.read.flat().map((id) => changes.at(id)) : [];
    const carried = new Set(read.filter(({ isRow }) => isRow).map(({ shape }) => tables.loads.ofShape(shape)));
    for (const one of missed) {
      const entry = tables.loads.of(one.table);
      if (carried.has(entry) || entry.firstChange || entry.loaded) this.gaps.missed(one);
    }
  }

  /** Takes a released transaction. For a compressed one, returns its rows in their true order, without resends. */
  released(rows: readonly ChangeId[]): ChangeId[] | undefined {
    const { changes, tables, clock } = this.parts;
    const last = changes.at(rows[rows.length - 1] as ChangeId);
    const isDue = !clock.precedesStart(last);
    this.gaps.released(rows, isDue);
    if (!last.isNumberedByStatement) return undefined;

    const statements = orderStatements(changes, rows, tables.catalog);
    if (isDue && this.last === undefined)
      this.markAllCompressed(rows.filter((id) => this.wasOvertaken(changes.at(id))));
    if (isDue && statements) this.markAllCompressed(statements.doubtful);
    this.last = statements ? statements.rows.at(-1) : last.id;
    this.isLastCompressed = statements !== undefined;
    return statements?.rows;
  }

  /** In place of `released`, for the last of some transactions that are whole and not compressed. */
  passed(rows: readonly ChangeId[]): void {
    const last = this.parts.changes.at(rows.at(-1) as ChangeId);
    this.gaps.passed(rows);
    if (!last.isNumberedByStatement) return;
    this.last = last.id;
    this.isLastCompressed = false;
  }

  /** Like `released`, for rows that could not simply take their place in order. Their verdicts still hold. */
  judged(rows: readonly ChangeId[], verdicts: Verdicts): ChangeId[] | undefined {
    const { changes, tables, wrappedFiles, clock } = this.parts;
    const statements = orderStatements(changes, rows, tables.catalog);
    if (this.sent?.content !== undefined) this.markAllCompressed(this.possibleRepeats(rows, verdicts, this.sent));
    for (let at = 0; at < rows.length; at++) {
      const change = changes.at(rows[at] as ChangeId);
      if (!change.hasPosition) {
        if (wrappedFiles.length > 0) this.markLateRead(change, verdicts);
        continue;
      }
      const verdict = verdicts.get(change.id);
      if (verdict?.duplicate) continue;
      this.gaps.fillWith(change);
      if (clock.precedesStart(change)) continue;
      // It is numbered below what was delivered, but was sent after it.
      const startsStatement = this.sinceLastSent(change) > 0;
      if (verdict?.mayBeResend) this.doubt(change);
      if (verdict?.pastWrap || wrappedFiles.includes(changes.entries.high(change.id))) this.mark(change, WRAPPED);
      else if (statements || startsStatement || verdict?.unordered) this.markCompressed(change);
    }
    return statements?.rows;
  }

  doubt(possibleResend: LoggedChange): void {
    if (!this.parts.clock.precedesStart(possibleResend)) this.mark(possibleResend, RESENT);
  }

  store(endsEpoch: boolean): StoredContinuity {
    const last = this.last === undefined ? undefined : this.parts.changes.at(this.last);
    const content = this.isLastCompressed ? last?.hashContent(0) : undefined;
    const sent = last?.position ? { position: last.position, sentUs: last.sentUs ?? 0, content } : this.sent;
    return { gaps: this.gaps.store(), sent: endsEpoch ? undefined : sent, endings: this.endings };
  }

  private markLateRead(row: LoggedChange, verdicts: Verdicts): void {
    const verdict = verdicts.get(row.id);
    if (verdict?.behindWrap && !verdict.duplicate && !this.parts.clock.precedesStart(row)) this.mark(row, WRAPPED);
  }

  /** It was sent before a change at the same position that an earlier round delivered. */
  private wasOvertaken(change: LoggedChange): boolean {
    return this.sinceLastSent(change) < 0;
  }

  /**
   * Where a compressed transaction goes on after a pause, what looks like a resend may be the same change made again.
   * A replay to its end is harmless either way, given a key.
   */
  private possibleRepeats(rows: readonly ChangeId[], verdicts: Verdicts, sent: Sent): ChangeId[] {
    const { changes, tables } = this.parts;
    const later = rows.map((id) => changes.at(id)).filter((change) => this.sinceLastSent(change) > 0);
    const isReplay = later.sort(compareSending).at(-1)?.hashContent(0) === sent.content;
    const isHarmless = ({ shape }: LoggedChange) => isReplay && keysOf(tables.catalog, shape).state === "known";
    return later.filter((change) => verdicts.get(change.id)?.duplicate && !isHarmless(change)).map(({ id }) => id);
  }

  /** In microseconds; 0 for a change at another position. */
  private sinceLastSent({ position, sentUs }: LoggedChange): number {
    const { sent } = this;
    if (!sent || !position || sentUs === undefined) return 0;
    return position.high === sent.position.high && position.low === sent.position.low ? sentUs - sent.sentUs : 0;
  }

  private markAllCompressed(ids: readonly ChangeId[]): void {
    for (const id of ids) this.markCompressed(this.parts.changes.at(id));
  }

  private markCompressed(change: LoggedChange): void {
    this.mark(change, `${COMPRESSED} ${semanticsOf(change.shape).stepsAdvice ?? ""}`.trim());
  }

  private mark({ shape }: LoggedChange, reason: string): void {
    this.parts.tables.stale.mark({ database: shape.database, name: shape.table }, "gap", reason);
  }
}
