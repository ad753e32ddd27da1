/** One writer's files of one table, through its versions and dates, from where a mark says that reading stopped. */
import { dataName, type IndexLocation } from "../../sinks/lake/layout.ts";
import type { LakeRow } from "./lake-row.ts";
import type { LakeVersion } from "./schemas.ts";

export interface Folder extends IndexLocation {
  readonly last: { readonly number: number; readonly digits: number; readonly extension: string };
  readonly columns: LakeVersion;
}

export class Lane {
  readonly name: string;
  /** The next row; left out at the end. */
  head: LakeRow | undefined;
  private readonly folders: Folder[];
  private readonly open: (key: string, table: LakeVersion) => Promise<Iterator<LakeRow>>;
  private rows: Iterator<LakeRow> | undefined;
  /** Of the next row to hand out. */
  private place: { version: bigint; date: string; file: number; row: number };
  private highestTs: bigint;

  constructor(name: string, folders: readonly Folder[], mark: string | undefined, open: Lane["open"]) {
    const [version = "0", date = "", file = "1", row = "0", highestTs = "0"] = mark?.split("/") ?? [];
    this.name = name;
    this.place = { version: BigInt(version), date, file: Number(file), row: Number(row) };
    this.highestTs = BigInt(highestTs);
    this.folders = folders.filter((folder) => compareFolders(folder, this.place) >= 0).sort(compareFolders);
    this.open = open;
  }

  get table(): LakeVersion {
    return (this.folders[0] as Folder).columns;
  }

  /** Without commit-ts, a table's rows still come after its own DDL and before the next. */
  get order(): bigint {
    return this.head?.commitTs || (this.folders[0] as Folder).version;
  }

  get mark(): string {
    const { version, date, file, row } = this.place;
    return `${version}/${date}/${file}/${row}/${this.highestTs}`;
  }

  /** Passes the head. If that leaves none, `load` may find more. */
  pass(): void {
    const { commitTs } = this.head as LakeRow;
    if (commitTs > this.highestTs) this.highestTs = commitTs;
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
      const name = dataName(this.place.file, folder.last.digits, folder.last.extension);
      this.rows = await this.open(
        `${folder.folder}/${folder.writer ? name.replace("CDC", () => `CDC_${folder.writer}_`) : name}`,
        folder.columns,
      );
      for (let row = 0; row < this.place.row; row++) this.rows.next();
      this.readHead();
    }
  }

  private readHead(): void {
    for (; ; this.place.row++) {
      this.head = this.rows?.next().value;
      // After a restart, TiCDC writes again what it had written since its checkpoint.
      if (!this.head || this.head.commitTs === 0n || this.head.commitTs >= this.highestTs) break;
    }
    if (!this.head) this.place = { ...this.place, file: this.place.file + 1, row: 0 };
  }
}

function compareFolders(a: { version: bigint; date: string }, b: { version: bigint; date: string }): number {
  return Number(a.version - b.version) || (a.date < b.date ? -1 : Number(a.date > b.date));
}
