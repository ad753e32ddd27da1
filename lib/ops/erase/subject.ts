/** The table that is erased from. It reads changes of any time and any holder as rows of one definition. */
import { hash } from "node:crypto";
import { hashText } from "../../base/hash.ts";
import { familyOf, UNKNOWN_TYPE } from "../../model/column-type.ts";
import type { Value } from "../../model/row.ts";
import type { Node } from "../../rules/expression/parse.ts";
import type { Selection } from "../../rules/rules.ts";
import { addedValue } from "../../schema/added-value.ts";
import { SHARD_COLUMN, tableVersion } from "../../schema/events.ts";
import type { Column, Table } from "../../schema/table.ts";
import { ColumnNames, lowerName } from "./column-names.ts";
import { columnsIn, type Mask, testOf, throughMasks } from "./condition.ts";
import type { ColumnRename, HeldChange, Step } from "./holder.ts";

const DIGEST_LENGTH = 22;
const HASH_LENGTH = 64;
const WITH_FRACTION = new Set(["decimal", "float", "datetime", "time"]);
const GUESS = { matches: false, mayMatch: true } as const;

/** One image of a change. */
export interface Version {
  readonly step: Step;
  /** A digest of the row's key as the sink has it, or of all its values where the table has none. */
  readonly key: string;
  /** Digests under the other keys that the table has had. Left out where it has had only one. */
  readonly otherKeys?: readonly string[];
  /** The one of those that held at its time, if that is not the present one. */
  readonly former?: { readonly key: string; readonly isUnique: boolean };
  readonly matches: boolean;
  /** It would match if a name meant the column that had it then, which may be another. */
  readonly mayMatch?: true;
  /** By the subject's columns, as the sink has them. */
  readonly values: readonly Value[];
}

export interface SubjectParts {
  readonly table: Table;
  readonly condition: readonly Node[];
  readonly renames: readonly ColumnRename[];
  /** In lower case, the columns that the log has seen dropped. */
  readonly dropped: readonly string[];
  /** The keys that the table is known to have had, by the names of their time. */
  readonly keys: readonly (readonly string[])[];
  readonly selection: Selection | undefined;
  /** Where the sink has it as a shard of a merged table: what `_shard` holds, or has held. */
  readonly shards: readonly string[];
  /** What `_shard` holds for the sink's other tables. */
  readonly otherShards: ReadonlySet<string>;
  readonly salt: string;
}

export class Subject {
  /** In lower case, the columns that the sink is not given. */
  readonly hidden: ReadonlySet<string>;
  /** The table's, and then those that only the condition names. */
  readonly columns: readonly Column[];
  readonly names: ColumnNames;
  readonly keyCells: readonly number[];
  /** Whether the condition can be decided from what the sink is given. */
  readonly isDecidedBySink: boolean;
  private readonly parts: SubjectParts;
  private readonly ownCount: number;
  private readonly masks: readonly (Mask | undefined)[];
  private readonly tests: Record<"clear" | "masked", (row: readonly Value[]) => boolean>;
  private readonly keyIds = new WeakMap<readonly string[], string>();
  /** By id, the keys other than the present one. */
  private readonly otherKeys = new Map<string, readonly string[]>();

  constructor(parts: SubjectParts) {
    const { table, condition, selection } = parts;
    const { columns, keyCells } = tableVersion(table, 0n);
    const own = new Set(columns.map(lowerName));
    const others = [...new Set(condition.flatMap(columnsIn))]
      .filter((name) => !own.has(name))
      .map((name) => ({ name, type: UNKNOWN_TYPE, nullable: true }));
    this.parts = parts;
    this.ownCount = columns.length;
    this.columns = [...columns, ...others];
    this.names = new ColumnNames(columns, others, parts.renames);
    this.keyCells = keyCells;
    this.masks = this.columns.map(({ name }) => selection?.masks.get(name));
    for (const names of parts.keys) this.noteKey(names);

    const shown = new Map((selection?.table ?? table).columns.map((column) => [lowerName(column), column]));
    const hashing = (name: string) => shown.get(name.toLowerCase())?.type.length === HASH_LENGTH;
    const masks = new Map(
      [...(selection?.masks ?? [])].map(([name, mask]) => [name.toLowerCase(), hashing(name) ? mask : undefined]),
    );
    const masked = condition.flatMap((node) => throughMasks(node, masks) ?? []);
    const asShown = this.columns.map((column) => shown.get(lowerName(column)) ?? column);
    this.tests = {
      clear: testOf(condition, { ...table, columns: this.columns }),
      masked: testOf(masked, { ...table, columns: asShown }),
    };
    this.hidden = new Set([...own].filter((name) => !shown.has(name)));
    const isHidden = (name: string) => this.hidden.has(name);
    this.isDecidedBySink = masked.length === condition.length && !condition.flatMap(columnsIn).some(isHidden);
  }

  get isShard(): boolean {
    return this.parts.shards.length > 0;
  }

  /** Of the names that a row's shard has had, oldest first. Rows that went to one that is gone are in no other's care. */
  ownerAmong(names: readonly string[]): string {
    const { shards, otherShards } = this.parts;
    const last = names.at(-1) as string;
    return otherShards.has(last) ? last : (names.find((name) => shards.includes(name)) ?? last);
  }

  /** A merged table keeps these columns for its other shards, so its own definition does not show the drop. */
  get droppedInShard(): readonly string[] {
    return this.isShard ? this.parts.dropped : [];
  }

  /** Whether the sink is given bytes for it. */
  isBinary(column: Column): boolean {
    return familyOf(column.type) === "binary" && !this.masks[this.columns.indexOf(column)];
  }

  /** None for another shard's row. */
  versionsOf(change: HeldChange, isMasked: boolean): Version[] {
    const { names, keyNames, step, before, after } = change;
    const { shards } = this.parts;
    const isOthers =
      isMasked && shards.length > 0 && !shards.includes((after ?? before)?.[names.indexOf(SHARD_COLUMN)] ?? "");
    if (isOthers) return [];
    const { places, namesakes } = this.names.layoutOf(names);
    const keyThen = keyNames && this.noteKey(keyNames);
    // A minimal image leaves out what the other one says, or what has not changed.
    const read = (image: readonly Value[], other: readonly Value[] | undefined): Omit<Version, "step"> => {
      const valueAt = (place: number) => (image[place] === undefined ? other?.[place] : image[place]);
      const row = places.map(valueAt);
      const values = row.map((value, cell) => this.comparable(value, cell, isMasked));
      const verdict = this.judge(row, namesakes?.map(valueAt), isMasked);
      const isGuess = verdict.matches && change.mayBeOutdated && !this.matchesByKey(row, isMasked);
      const version = { key: this.keyOf(values), ...(isGuess ? GUESS : verdict), values };
      if (this.otherKeys.size === 0) return version;
      const dropped = (name: string) => image[names.indexOf(name)] ?? other?.[names.indexOf(name)];
      return { ...version, ...this.otherKeysOf(values, dropped, keyThen) };
    };
    const [old, row] = [before && read(before, after), after && read(after, before)];
    if (!old || !row) return [{ step, ...((old ?? row) as Omit<Version, "step">) }];
    const stays = (old.former ?? old).key === (row.former ?? row).key;
    return [
      { step: stays ? "continues" : "closes", ...old },
      { step: stays ? "continues" : "opens", ...row },
    ];
  }

  /** A short hash of each value outside the key, or `""` for one that is not known. */
  marksOf({ values }: Version): string[] {
    if (this.keyCells.length === 0) return [];
    const mark = (value: Value) =>
      value === undefined
        ? ""
        : hashText(this.parts.salt + JSON.stringify(value))
            .toString(36)
            .slice(-6);
    return values.slice(0, this.ownCount).flatMap((value, cell) => (this.keyCells.includes(cell) ? [] : mark(value)));
  }

  /** What a change of key leaves as it was. Times are left out, since they often move with every update. */
  restOf({ values }: Version): number | undefined {
    const isRest = ({ type }: Column, cell: number) => !this.keyCells.includes(cell) && familyOf(type) !== "datetime";
    const rest = values.filter(
      (value, cell) => typeof value === "string" && isRest(this.columns[cell] as Column, cell),
    );
    return this.keyCells.length > 0 && rest.length > 0 ? hashText(JSON.stringify(rest)) : undefined;
  }

  /** `dropped` has the values of the columns' namesakes. */
  private judge(row: readonly Value[], dropped: readonly Value[] | undefined, isMasked: boolean) {
    const test = this.tests[isMasked ? "masked" : "clear"];
    if (!dropped) return { matches: test(row) };
    const isUnsure = (cell: number) => cell < this.ownCount && isText(dropped[cell]) && dropped[cell] === row[cell];
    if (test(row.map((value, cell) => (isUnsure(cell) ? undefined : value)))) return { matches: true };
    return {
      matches: false,
      ...(test(row.map((value, cell) => dropped[cell] ?? value)) && { mayMatch: true as const }),
    };
  }

  /** Without a key, all values are what tells the row, so a version with outdated ones leads to no later one. */
  private matchesByKey(row: readonly Value[], isMasked: boolean): boolean {
    const isKey = (cell: number) => this.keyCells.length === 0 || this.keyCells.includes(cell);
    return this.tests[isMasked ? "masked" : "clear"](row.map((value, cell) => (isKey(cell) ? value : undefined)));
  }

  /** Gives an id that no rename changes. */
  private noteKey(names: readonly string[]): string {
    const known = this.keyIds.get(names);
    if (known) return known;
    const now = this.names.columnsOf(names).map((column, at) => (column ? lowerName(column) : (names[at] as string)));
    const id = JSON.stringify(now.sort());
    if (id !== JSON.stringify(this.keyCells.map((cell) => lowerName(this.columns[cell] as Column)).sort()))
      this.otherKeys.set(id, now);
    this.keyIds.set(names, id);
    return id;
  }

  private otherKeysOf(values: readonly Value[], dropped: (name: string) => Value, keyThen: string | undefined) {
    const otherKeys: string[] = [];
    let former: Version["former"];
    for (const [id, names] of this.otherKeys) {
      const parts = names.map(
        (name) => values[this.columns.findIndex((one) => lowerName(one) === name)] ?? dropped(name),
      );
      if (!parts.every(isText)) continue;
      const key = this.digest([id, ...(names.length > 0 ? parts : this.wholeRow(values))]);
      otherKeys.push(key);
      if (id === keyThen) former = { key, isUnique: names.length > 0 };
    }
    return { otherKeys, ...(former && { former }) };
  }

  /** A column can have been NULL in every row before it became the key. */
  private keyOf(values: readonly Value[]): string {
    const key = this.keyCells.map((cell) => values[cell]);
    return this.digest(key.length > 0 && key.every(isText) ? key : this.wholeRow(values));
  }

  private wholeRow(values: readonly Value[]): Value[] {
    return this.columns
      .slice(0, this.ownCount)
      .map((column, cell) =>
        values[cell] === undefined ? this.comparable(addedValue(column), cell, false) : values[cell],
      );
  }

  private digest(values: readonly Value[]): string {
    return hash("sha256", this.parts.salt + JSON.stringify(values), "base64url").slice(0, DIGEST_LENGTH);
  }

  /** Holders differ in the zeros that end a fraction. */
  private comparable(value: Value, cell: number, isMasked: boolean): Value {
    if (typeof value !== "string") return value;
    const mask = this.masks[cell];
    if (mask) return isMasked ? value : mask(value);
    const { type } = this.columns[cell] as Column;
    return WITH_FRACTION.has(familyOf(type)) ? value.replace(/\.0*$|(\.\d*[1-9])0+$/, "$1") : value;
  }
}

const isText = (value: Value) => typeof value === "string";
