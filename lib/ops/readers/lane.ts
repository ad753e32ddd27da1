/** One writer's files of one table, through its versions and dates, from where a mark says that reading stopped. */
import { Stop } from "../../base/errors.ts";
import { CUT_TRANSACTIONS_AT_BYTES } from "../../sinks/files/row-files.ts";
import { dataName, type IndexLocation } from "../../sinks/lake/layout.ts";
import type { LakeRow } from "./lake-row.ts";
import type { LakeVersion } from "./schemas.ts";
import { beginsAlike, type Trace, traced } from "./trace.ts";

export interface Folder extends IndexLocation {
  readonly last: { readonly number: number; readonly digits: number; readonly extension: string };
  readonly columns: LakeVersion;
  /** Of the files that were listed in it, by name. */
  readonly sizes: ReadonlyMap<string, number>;
}

export class Lane {
  readonly name: string;
  /** The next row; left out at the end. */
  head: LakeRow | undefined;
  private readonly folders: Folder[];
  private readonly open: (key: string, table: LakeVersion) => Promise<Iterator<LakeRow>>;
  private readonly warn: (warning: string) => void;
  private rows: Iterator<LakeRow> | undefined;
  /** Of the next row to hand out. */
  private place: { version: bigint; date: string; file: number; row: number };
  private highestTs: bigint;
  /** How many rows have been handed out with `highestTs`. */
  private rowsAtHighest: number;
  /** Of those, in a table without a key. An earlier release's mark has none. */
  private trace: Trace | undefined;
  /** How many of those are still to come again, once the files are seen to repeat themselves. */
  private repeats: number;
  /** The replica has had a DDL or another lane's rows since `highestTs`, which taking those rows again could undo. */
  private isOvertaken: boolean;
  /** The file of `place`'s folder that was opened last. Its size tells whether the lake has been written anew. */
  private witness: { file: number; size: number };

  /** `othersTs` is how far the replica has come by whatever else can change this table. */
  constructor(
    name: string,
    folders: readonly Folder[],
    mark: string | undefined,
    othersTs: bigint,
    open: Lane["open"],
    warn: Lane["warn"],
  ) {
    const { place, highestTs, rowsAtHighest, witness, repeats, trace } = parseMark(mark);
    this.name = name;
    this.place = place;
    this.highestTs = highestTs;
    this.rowsAtHighest = rowsAtHighest;
    this.repeats = repeats;
    this.trace = trace;
    this.isOvertaken = othersTs >= this.highestTs;
    this.witness = witness;
    this.folders = folders.filter((folder) => compareFolders(folder, this.place) >= 0).sort(compareFolders);
    this.open = open;
    this.warn = warn;
    if (this.isRewritten()) this.rewind();
  }

  get table(): LakeVersion {
    return (this.folders[0] as Folder).columns;
  }

  get isKeyless(): boolean {
    return this.table.keyCells.length === 0;
  }

  /** Without commit-ts, a table's rows still come after its own DDL and before the next. */
  get order(): bigint {
    return this.head?.commitTs || (this.folders[0] as Folder).version;
  }

  get mark(): string {
    const { version, date, file, row } = this.place;
    const counts = [this.rowsAtHighest, this.witness.file, this.witness.size, this.repeats];
    const hashes = this.trace ? [this.trace.first, this.trace.all] : [];
    return [version, date, file, row, this.highestTs, ...counts, ...hashes].join("/");
  }

  /** Passes the head. If that leaves none, `load` may find more. */
  pass(): void {
    const head = this.head as LakeRow;
    const { commitTs } = head;
    if (commitTs > this.highestTs) {
      this.highestTs = commitTs;
      this.rowsAtHighest = this.repeats = 0;
      this.isOvertaken = false;
      this.trace = this.isKeyless ? traced(undefined, head) : undefined;
    } else this.trace &&= traced(this.trace, head);
    this.rowsAtHighest++;
    this.place.row++;
    this.readHead();
  }

  async load(): Promise<void> {
    for (let [folder] = this.folders; folder && !this.head; [folder] = this.folders) {
      if (compareFolders(folder, this.place) > 0)
        this.place = { version: folder.version, date: folder.date, file: 1, row: 0 };
      if (this.place.file > folder.last.number) {
        this.folders.shift();
        continue;
      }
      const name = nameIn(folder, this.place.file);
      const key = `${folder.folder}/${name}`;
      this.rows = await this.open(key, folder.columns);
      this.witness = { file: this.place.file, size: folder.sizes.get(name) ?? 0 };
      for (let row = 0; row < this.place.row; row++) this.rows.next();
      const first: LakeRow | undefined = this.rows.next().value;
      if (first && this.place.row === 0 && (await this.beginsAgain(folder, key, first)))
        this.repeats = this.rowsAtHighest;
      this.readHead(first);
    }
  }

  /**
   * A file that begins within the latest transaction either goes on with it or repeats it. With a key that makes no
   * difference. Without, only rows that differ prove anything, since a transaction can hold the same ones twice.
   */
  private async beginsAgain(folder: Folder, key: string, first: LakeRow): Promise<boolean> {
    const { highestTs, rowsAtHighest, repeats, trace } = this;
    const isExpected = repeats > 0 && repeats === rowsAtHighest;
    if (!this.isKeyless || highestTs === 0n || first.commitTs !== highestTs || isExpected) return false;
    if (trace && traced(undefined, first).first !== trace.first) return false;
    if (trace && !beginsAlike(await this.open(key, folder.columns), highestTs, rowsAtHighest, trace)) return false;
    const isRepeat = trace !== undefined && !mayBeCutBefore(folder, this.place.file);
    const { database, name } = this.table.table;
    this.warn(
      `${database}.${name} has no key, and ${key} may repeat the transaction at commit-ts ${highestTs} or go on with it. ` +
        `It is taken to ${isRepeat ? "repeat it" : "go on"}. Check the table with \`tailrace verify\`.`,
    );
    return isRepeat;
  }

  private readHead(next: LakeRow | undefined = this.rows?.next().value): void {
    for (this.head = next; this.head && this.isRepeat(this.head); this.head = this.rows?.next().value) this.place.row++;
    if (!this.head) this.place = { ...this.place, file: this.place.file + 1, row: 0 };
  }

  /** After a restart, TiCDC writes again what it had written since its checkpoint. So does a replay, from the start. */
  private isRepeat({ commitTs }: LakeRow): boolean {
    if (commitTs === 0n || commitTs > this.highestTs) return false;
    if (commitTs < this.highestTs) {
      this.repeats = this.rowsAtHighest;
      return true;
    }
    if (this.repeats === 0) return false;
    this.repeats--;
    // A transaction may have been cut short, and with a key it does no harm to take all of the latest again.
    return this.isKeyless || this.isOvertaken;
  }

  /** A file that has only expired is still within its index. */
  private isRewritten(): boolean {
    const [[folder], { file, size }] = [this.folders, this.witness];
    if (!folder || size === 0 || compareFolders(folder, this.place) !== 0) return false;
    const sizeNow = folder.sizes.get(nameIn(folder, file));
    return sizeNow === undefined ? file > folder.last.number : sizeNow !== size;
  }

  /** The folder's files are cut elsewhere now, so only commit-ts can tell which rows are new. */
  private rewind(): void {
    if (this.highestTs === 0n) {
      throw new Stop(
        "sink-conflict",
        `The files in ${this.folders[0]?.folder} are not those that the replica has had, and hold no commit-ts to go on by.`,
        "Put the former lake back, or consume this one into an empty replica.",
      );
    }
    this.place = { ...this.place, file: 1, row: 0 };
    this.repeats = this.rowsAtHighest;
  }
}

/** Reads what `Lane.mark` gives. An earlier release's ends after the commit-ts. */
export function parseMark(mark: string | undefined) {
  const [version = "0", date = "", file = "1", row = "0", highestTs = "0", ...counts] = mark?.split("/") ?? [];
  const [rowsAtHighest = 0, witnessFile = 0, witnessSize = 0, repeats = 0, first, all] = counts.map(Number);
  return {
    place: { version: BigInt(version), date, file: Number(file), row: Number(row) },
    highestTs: BigInt(highestTs),
    rowsAtHighest,
    witness: { file: witnessFile, size: witnessSize },
    repeats,
    trace: first === undefined || all === undefined ? undefined : { first, all },
  };
}

/**
 * Tailrace ends a file within a transaction only once it is large, which a compressed one's size does not show.
 * One that has expired, or was published after the listing, has no known size.
 */
function mayBeCutBefore(folder: Folder, file: number): boolean {
  if (file === 1) return false;
  const name = nameIn(folder, file - 1);
  const size = folder.sizes.get(name);
  return size === undefined || /\.(?:gz|parquet)$/.test(name) || size >= CUT_TRANSACTIONS_AT_BYTES;
}

function nameIn({ last, writer }: Folder, file: number): string {
  const name = dataName(file, last.digits, last.extension);
  return writer ? name.replace("CDC", () => `CDC_${writer}_`) : name;
}

function compareFolders(a: { version: bigint; date: string }, b: { version: bigint; date: string }): number {
  return Number(a.version - b.version) || (a.date < b.date ? -1 : Number(a.date > b.date));
}
