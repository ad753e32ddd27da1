/** Keeps the descriptions that a round supersedes, so that the lake can be read as it was. */
import { digestOf, type LakeTable } from "../lake/history.ts";
import { hiveFolder } from "../lake/layout.ts";
import { pastFile } from "../lake/past.ts";
import type { ShardLoads } from "./shard-loads.ts";

export class HivePast {
  private readonly latest: Map<string, LakeTable>;
  private readonly files = new Map<string, Buffer>();
  private readonly shardLoads: ShardLoads;

  constructor(tables: readonly LakeTable[], shardLoads: ShardLoads) {
    this.shardLoads = shardLoads;
    this.latest = new Map(tables.map((table) => [hiveFolder(table), table]));
  }

  /** `table` holds from `ts` on. Columns that vanish without a DDL have been hidden. */
  note(table: LakeTable, ts: string, isDdl: boolean): void {
    const old = this.latest.get(hiveFolder(table));
    if (old && JSON.stringify(old.current) === JSON.stringify(table.current)) return;
    this.latest.set(hiveFolder(table), table);
    if (!old) return;
    const [before = [], after = []] = [old, table].map(({ current }) =>
      current?.columns.map(({ name }) => digestOf(name)),
    );
    const hidden = isDdl ? [] : before.filter((digest) => !after.includes(digest));
    const { key, body } = pastFile(old, ts, hidden, this.shardLoads.endedIn(old));
    if (!this.files.has(key)) this.files.set(key, body);
  }

  finish(): [key: string, body: Buffer][] {
    return [...this.files];
  }
}
