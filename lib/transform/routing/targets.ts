/** Which source table has which name in the sink. It is stored with the catalog, and is empty where nothing is routed. */
import { requireFormat, Stop } from "../../base/errors.ts";
import { DEFAULT_SOURCE_NAME } from "../../model/channel.ts";
import type { TableMatcher } from "../../rules/matcher.ts";
import type { Target } from "../../rules/targets.ts";
import { idOf, isSameName, qualifiedName, type Table, type TableName } from "../../schema/table.ts";
import { MergedTable, type StoredMergedTable } from "./merged-table.ts";

const FORMAT = 1;

/** A view holds its name too: in a replica, rows that were meant for a table of that name would go through it. */
export type Claimant = Pick<Table, "database" | "name" | "view">;

export interface Claim {
  readonly source: Claimant;
  readonly target: Target;
}

export interface StoredTargets {
  readonly format: number;
  readonly claims: readonly Claim[];
  readonly merged: readonly StoredMergedTable[];
  readonly former?: readonly TableName[] | undefined;
  readonly parked?: readonly Claim[] | undefined;
}

/** For any source but the default one, whose `Targets` know what all have claimed, and store the merged tables. */
export interface Beside {
  readonly source: string;
  readonly first: Targets;
}

/** `from` is the name of the table's source. */
type Holder = Claim & { readonly from: string };

export class Targets {
  /** The source whose tables these are. */
  readonly from: string;
  /** Rises whenever there is something new to store. */
  revision = 0;
  /** Whether this process has compared them with its rules. It is not stored. */
  isChecked = false;
  /** Nor is this: the catalog's definitions of shards that have rows, and that their merged table fits. */
  readonly settled = new WeakSet<Table>();
  private readonly bySource = new Map<string, Claim>();
  /** Routed tables that were dropped or renamed. An erasure from their target must still find their rows. */
  private readonly former: Map<string, TableName>;
  /** Shards that are filtered out. They no longer shape their merged table, which still has their rows. */
  private readonly parked: Map<string, Claim>;
  /** By target, and then by shard. A table that is not merged has the shard `""`. */
  private readonly byTarget: Map<string, Map<string, Holder>>;
  private readonly merged: Map<string, MergedTable>;

  constructor(stored?: StoredTargets, beside?: Beside) {
    this.from = beside?.source ?? DEFAULT_SOURCE_NAME;
    this.byTarget = beside?.first.byTarget ?? new Map();
    this.merged = beside?.first.merged ?? new Map();
    this.former = new Map(stored?.former?.map((table) => [idOf(table), table]));
    this.parked = new Map(stored?.parked?.map((claim) => [idOf(claim.source), claim]));
    if (!stored) return;
    requireFormat("The stored routes", stored.format, FORMAT);
    for (const table of stored.merged) this.merged.set(idOf(table.target), new MergedTable(table));
    for (const { source, target } of stored.claims) this.claim(source, target);
    this.revision = 0;
  }

  toJSON(): StoredTargets | undefined {
    const merged = this.storedMerged.map((table) => table.toJSON());
    const former = this.former.size > 0 ? this.formerTables() : undefined;
    const parked = this.parked.size > 0 ? this.parkedShards() : undefined;
    return this.isEmpty && !former ? undefined : { format: FORMAT, claims: this.claims(), merged, former, parked };
  }

  get isEmpty(): boolean {
    return this.bySource.size + this.parked.size + this.storedMerged.length === 0;
  }

  claims(): Claim[] {
    return [...this.bySource.values()];
  }

  formerTables(): TableName[] {
    return [...this.former.values()];
  }

  parkedShards(): Claim[] {
    return [...this.parked.values()];
  }

  parkedAt(source: TableName): Target | undefined {
    return this.parked.get(idOf(source))?.target;
  }

  claimsTo(target: TableName): Claim[] {
    return [...(this.byTarget.get(idOf(target))?.values() ?? [])].filter(({ from }) => from === this.from);
  }

  of(source: TableName): Target | undefined {
    return this.bySource.get(idOf(source))?.target;
  }

  /** Takes a source table by its own name or by its target's. */
  byEitherName(matches: TableMatcher): TableMatcher {
    return (source) => matches(source) || matches(this.of(source) ?? source);
  }

  mergedInto(target: TableName): MergedTable | undefined {
    return this.merged.get(idOf(target));
  }

  /** Whether other sources' tables go there, and none of this one's. */
  isOthers(target: TableName): boolean {
    return this.byTarget.has(idOf(target)) && this.claimsTo(target).length === 0;
  }

  isTaken(target: TableName): boolean {
    return this.merged.has(idOf(target)) || this.byTarget.has(idOf(target));
  }

  /** Whether a view can go there without taking the place of anything but `owner`. */
  isFreeFor(owner: TableName, target: Target): boolean {
    const own = this.of(owner);
    return target.shard === undefined && (!this.isTaken(target) || (own !== undefined && isSameName(own, target)));
  }

  /** How many of the sink's tables in this database are some source table's, or merged ones. */
  countIn(database: string): number {
    const unmerged = [...this.byTarget.values()].flatMap((holders) => holders.get("") ?? []);
    return [...unmerged, ...this.merged.values()].filter(({ target }) => target.database === database).length;
  }

  /** Throws a `Stop` if the target is another table's. */
  claim({ database, name, view }: Claimant, target: Target): void {
    const [source, id] = [{ database, name, ...(view && { view }) }, idOf(target)];
    if (this.bySource.has(idOf(source))) return;
    const holders = this.byTarget.get(id) ?? new Map<string, Holder>();
    const rival =
      target.shard === undefined
        ? (holders.values().next().value ?? this.merged.get(id))
        : (holders.get("") ?? holders.get(target.shard));
    if (rival) throw conflict(rival, { source, target, from: this.from });

    if (target.shard !== undefined && !this.merged.has(id)) {
      const names = {
        target: { database: target.database, name: target.name },
        source: { ...source, isMerged: true },
      } as const;
      this.merged.set(id, new MergedTable({ ...names, version: "0", groups: [] }));
    }
    this.bySource.set(idOf(source), { source, target });
    this.former.delete(idOf(source));
    this.parked.delete(idOf(source));
    this.byTarget.set(id, holders.set(target.shard ?? "", { source, target, from: this.from }));
    this.revision++;
  }

  /** A merged table outlives its shards, once the sink has it. */
  release(source: TableName): void {
    const target = this.of(source);
    if (!target) return;
    const [id, holders] = [idOf(target), this.byTarget.get(idOf(target)) as Map<string, Holder>];
    this.bySource.delete(idOf(source));
    if (id !== idOf(source)) this.former.set(idOf(source), { database: source.database, name: source.name });
    holders.delete(target.shard ?? "");
    this.merged.get(id)?.remove(target.shard ?? "");
    if (holders.size === 0) this.byTarget.delete(id);
    if (holders.size === 0 && !this.merged.get(id)?.table) this.merged.delete(id);
    this.revision++;
  }

  /** Releases a shard whose rows stay. A merged table knows nothing of those from before a replay. */
  park({ source, target }: Claim, precedesReplay: boolean): void {
    if (precedesReplay || this.mergedInto(target)?.mayHaveRowsOf(target.shard as string))
      this.parked.set(idOf(source), { source, target });
    this.release(source);
  }

  private get storedMerged(): MergedTable[] {
    return this.from === DEFAULT_SOURCE_NAME ? [...this.merged.values()] : [];
  }
}

/** With their sources', where those differ. */
export function bothNames(one: Omit<Holder, "target">, other: Omit<Holder, "target">): string {
  const nameOf = ({ source, from }: typeof one) =>
    one.from === other.from ? qualifiedName(source) : `${qualifiedName(source)} of source ${from}`;
  return `${nameOf(one)} and ${nameOf(other)}`;
}

function conflict(rival: Claim & { readonly from?: string }, { source, target, from: ownFrom }: Holder): Stop {
  const { from: rivalFrom = ownFrom } = rival;
  const isShardTwice = target.shard !== undefined && rival.target.shard === target.shard;
  return new Stop(
    "route",
    `${bothNames({ ...rival, from: rivalFrom }, { source, from: ownFrom })} would both go to ${qualifiedName(target)}` +
      (isShardTwice ? `, as the shard ${target.shard}.` : "."),
    isShardTwice
      ? "Give one of them another target, and resume."
      : rivalFrom === ownFrom
        ? "Give one of them another target, filter it out, or match both with a rule that has merge = true."
        : 'Match them with a rule that has merge = true, or one such as target-schema = "{source}_{schema}". ' +
          "No rule can move a table that the sink has already, so it then needs a new changefeed, or a new --state and prefix.",
  );
}
