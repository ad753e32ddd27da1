/** Takes a share's rows through `Rows` and `Output`, as the pipeline would have. What would move state is only noted. */
import { Refusal } from "../../base/errors.ts";
import type { ChangeId } from "../../log/logged-change.ts";
import type { Window } from "../../log/window.ts";
import type { StaleMark } from "../../model/stale.ts";
import type { RowEvent, Transaction } from "../../schema/events.ts";
import type { SeenUpdates } from "../before-images.ts";
import { noCounts } from "../counts.ts";
import { Output, type Tally } from "../output.ts";
import { type Rejection, Rejections } from "../rejections.ts";
import type { Route } from "../routes.ts";
import { onWay } from "../routing/way.ts";
import { type RowParts, Rows } from "../rows.ts";
import type { SplitRule } from "../split.ts";
import { Tables } from "../tables.ts";
import { type Course, type Share, Trait, transactionWith } from "./backlog.ts";
import { Express, type LineWriter } from "./express.ts";

export interface Stage extends Pick<RowParts, "rules" | "sink"> {
  readonly changes: Window;
  readonly splits: SplitRule;
  readonly writer: { row(event: RowEvent, seq: number): void; readonly lineWriter?: LineWriter | undefined };
  drain(): Promise<void>;
}

export interface Notes {
  readonly filtered: number;
  /** With the number of a course that has their table version. */
  readonly tallies: readonly (readonly [course: number, tally: Tally])[];
  /** With the row's place in the share. */
  readonly refused: readonly (readonly [row: number, rejection: Rejection])[];
  readonly marks: readonly StaleMark[];
  readonly updates: SeenUpdates;
}

export async function play(share: Share, stage: Stage): Promise<Notes> {
  const player = new Player(share, stage);
  try {
    await player.play();
  } finally {
    player.output.close();
  }
  return player.notes();
}

/** Stands in for the routes and the router, with the course that each row was given. */
class Player {
  readonly output: Output;
  private readonly share: Share;
  private readonly stage: Stage;
  private readonly tables = Tables.empty();
  private readonly counts = noCounts();
  private readonly rejections: Rejections;
  private readonly rows: Rows;
  private readonly express: Express | undefined;
  private readonly ways = new Map<RowEvent["table"], Course["way"]>();
  private course: Course;
  private transaction: Transaction | undefined;
  private nextTransaction = 0;
  private nextRow = 0;

  constructor(share: Share, stage: Stage) {
    const { changes, rules, sink, splits, drain } = stage;
    const { tables, counts } = this;
    this.share = share;
    this.stage = stage;
    this.course = share.courses[0] as Course;
    this.rejections = new Rejections(changes, Tables.empty().stale, false);
    this.output = new Output(this, drain, splits, this.rejections, changes);
    const { output, rejections } = this;
    this.rows = new Rows({ routes: this, tables, counts, rejections, output, rules, sink });
    const [{ lineWriter: writer }, { beforeImages }] = [stage.writer, this.rows];
    this.express = writer && new Express(share, { changes, splits, writer, output, beforeImages });
  }

  includes(): boolean {
    return true;
  }

  route(): Route {
    return this.course.route;
  }

  row(event: RowEvent, seq: number): void {
    const way = event.table === this.course.route.version ? this.course.way : this.ways.get(event.table);
    if (typeof way !== "object") throw new Refusal(way);
    this.stage.writer.row(onWay(event, way), seq);
  }

  ddl(): never {
    throw new Error("A share holds only rows.");
  }

  async play(): Promise<void> {
    for (let wait = this.playUntilWait(); wait; wait = this.playUntilWait())
      await (wait === "drain" ? this.output.drain() : this.output.releaseHeld());
  }

  notes(): Notes {
    const { ids, courses } = this.share;
    const { byId } = this.rejections;
    const places = new Map<ChangeId, number>();
    for (let row = 0; byId.size > 0 && row < ids.length; row++)
      if (byId.has(ids[row] as ChangeId)) places.set(ids[row] as ChangeId, row);
    const numbers = new Map(courses.map(({ route }, number) => [route.version, number]));
    return {
      filtered: this.counts.filtered,
      tallies: [...this.output.tallies].map(([version, tally]) => [numbers.get(version) as number, tally]),
      refused: [...byId].map(([id, rejection]) => [places.get(id) as number, rejection]),
      marks: this.tables.stale.list(),
      updates: this.rows.beforeImages.seen,
    };
  }

  private playUntilWait(): "drain" | "release" | undefined {
    const { share, output } = this;
    while (this.nextTransaction < share.ends.length) {
      if (output.needsDrain) return "drain";
      if (!this.transaction && this.goesExpress()) continue;
      const traits = share.traits[this.nextTransaction] as number;
      const transaction = this.transaction ?? this.begin(traits);
      for (const end = share.ends[this.nextTransaction] as number; this.nextRow < end; this.nextRow++) {
        if (output.needsDrain) return "drain";
        const turn = share.turns[this.nextRow] as number;
        this.course = share.courses[turn >>> 1] as Course;
        // A row that is held back comes out after those of other courses.
        if (traits & Trait.reorders) this.ways.set(this.course.route.version, this.course.way);
        this.rows.deliver(
          this.stage.changes.at(share.ids[this.nextRow] as ChangeId),
          transaction,
          undefined,
          (turn & 1) > 0,
        );
      }
      this.transaction = undefined;
      this.nextTransaction++;
      if (traits & Trait.reorders) return "release";
    }
    return undefined;
  }

  private goesExpress(): boolean {
    const next = this.express?.take(this.nextTransaction) ?? this.nextTransaction;
    if (next === this.nextTransaction) return false;
    this.nextTransaction = next;
    this.nextRow = this.share.ends[next - 1] as number;
    return true;
  }

  private begin(traits: number): Transaction {
    this.transaction = transactionWith(this.share.commitTs[this.nextTransaction] as bigint, traits);
    this.output.begin((traits & Trait.reorders) > 0);
    return this.transaction;
  }
}
