/** One round of a file sink, from its events to its plan. */
import type { Log } from "../../base/runtime.ts";
import type { StaleMark } from "../../model/stale.ts";
import type { DdlEvent, LoadEvent, RowEvent, TableVersion } from "../../schema/events.ts";
import type { ObjectStore } from "../../stores/stores.ts";
import type { Adopter } from "../shares.ts";
import type { NewRound, RoundWriter } from "../sink.ts";
import { encodingOf, type Footing, kindOf, requireRepeat } from "./footing.ts";
import type { FileFormat } from "./formats.ts";
import { fitsPath, tooLong } from "./names.ts";
import type { FileSinkConfig } from "./options.ts";
import { type FilePlan, type FileState, FORMAT, type Layout } from "./plan.ts";
import { RowFiles } from "./row-files.ts";
import { staleFiles } from "./stale-files.ts";

interface FileRoundParts {
  readonly config: FileSinkConfig;
  readonly store: ObjectStore;
  readonly round: NewRound<FileState>;
  readonly footing: Footing;
  readonly date: string;
  readonly format: FileFormat;
  readonly layout: Layout;
  readonly log: Log;
}

export class FileRound implements RoundWriter<FilePlan, FileState> {
  readonly startsAfresh: boolean;
  readonly adopter: Adopter;
  readonly lineWriter: RowFiles["lineWriter"];
  private readonly parts: FileRoundParts;
  private readonly writer: RowFiles;
  private readonly marks: ReturnType<typeof staleFiles>;

  constructor(parts: FileRoundParts) {
    const { config, round, footing, format, layout } = parts;
    this.parts = parts;
    this.startsAfresh = round.state?.witness !== undefined && !footing.state;
    this.writer = new RowFiles(layout, config, format);
    this.lineWriter = this.writer.lineWriter;
    this.adopter = { brief: (table) => layout.fieldsOf?.(table), adopt: this.writer.adopt.bind(this.writer) };
    this.marks = staleFiles(config, round, footing);
  }

  row(event: RowEvent, seq: number): void {
    this.writer.row(event, seq);
  }

  ddl(event: DdlEvent): void {
    const { config, layout, log } = this.parts;
    this.writer.end(event.subject);
    if (event.renamedFrom) this.writer.end(event.renamedFrom);
    if (fitsPath(event.subject, config)) layout.ddl(event);
    else log.warn(`A DDL is passed over. ${tooLong(event.subject).message}`);
    this.marks.ddl(event);
  }

  load(event: LoadEvent): void {
    const { config, layout, footing } = this.parts;
    // A table's first rows replace nothing.
    if (event.first && !footing.adopted) return;
    if (event.phase === "begin") this.writer.end(event.table);
    if (fitsPath(event.table, config)) layout.load(event);
    this.marks.load(event);
  }

  redefine(version: TableVersion): void {
    this.writer.end(version.table);
    if (fitsPath(version.table, this.parts.config)) this.parts.layout.redefine(version);
  }

  stale(marks: readonly StaleMark[]): void {
    this.marks.set(marks);
  }

  async drain(): Promise<void> {
    this.writer.spillIfLarge();
  }

  async finish(checkpointTs: bigint): Promise<{ plan: FilePlan; state: FileState }> {
    const { config, store, footing, date, layout } = this.parts;
    const { state, foundTs, adopted } = footing;
    const { location } = config;
    const folders = this.writer.finish();
    const { tables, schemas, descriptions, loaded } = layout.finish();
    const { stale, marked, cleared } = this.marks.finish();
    const created = [...folders.flatMap(({ files }) => files), ...schemas].map(({ key }) => key);
    await requireRepeat(store, footing, created, checkpointTs);
    const witness = created[0] ?? descriptions[0]?.key ?? loaded?.[0]?.key ?? state?.witness ?? footing.witness;
    const lake = { kind: kindOf(config), encoding: encodingOf(config), checkpointTs: String(checkpointTs) };
    const found = { foundTs: foundTs?.toString(), adopted };
    return {
      plan: { format: FORMAT, location: state && location, marked, schemas, descriptions, folders, loaded, cleared },
      state: { format: FORMAT, location, date, witness, tables, stale, ...lake, ...found },
    };
  }
}
