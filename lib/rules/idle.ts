/**
 * Finds the rules of a selector or a mask that match nothing, which are probably misspelt. A rule for many tables
 * is expected to miss in most of them, so it is judged over all.
 */
import { suggestion } from "../config/suggest.ts";
import { qualifiedName, type Table } from "../schema/table.ts";
import type { JsonPath } from "./json/path.ts";
import type { ColumnMatcher, ColumnRule } from "./matcher.ts";

/** For each rule whose JSON path has been tried, as it is written: whether it has selected a value or been warned of. */
export type TriedPaths = ReadonlyMap<string, boolean>;

export class IdleRules {
  private readonly kind: string;
  /** Those that have neither matched a column nor been warned of. */
  private unmatched: readonly ColumnRule[];
  private readonly tables = new Set<string>();
  private readonly columns = new Set<string>();
  private readonly paths = new Map<string, boolean>();

  constructor(kind: string, { rules }: ColumnMatcher) {
    this.kind = kind;
    this.unmatched = rules;
  }

  get hasUnmatched(): boolean {
    return this.unmatched.length > 0;
  }

  get hasMetTable(): boolean {
    return this.tables.size > 0;
  }

  get triedPaths(): TriedPaths {
    return this.paths;
  }

  notePath(written: string, hasSelected: boolean): void {
    if (!this.paths.get(written)) this.paths.set(written, hasSelected);
  }

  meet(table: Table): void {
    if (this.hasMetTable && !this.hasUnmatched) return;
    this.tables.add(qualifiedName(table));
    for (const { name } of table.columns) this.columns.add(name);
    this.unmatched = this.unmatched.filter((rule) => !table.columns.some(({ name }) => rule.matches(name)));
  }

  watched(rule: ColumnRule, path: JsonPath): JsonPath {
    return (root) => {
      const nodes = path(root);
      this.notePath(rule.written, nodes.size > 0);
      return nodes;
    };
  }

  /** Gives each warning once. */
  takeWarnings(): string[] {
    const [first, another] = this.tables;
    if (first === undefined) return [];
    const place = another ? `the ${this.tables.size} tables that it has met` : first;
    const warnings = this.unmatched.map(({ written, name }) => {
      const hint = suggestion(name, [...this.columns]);
      return `The ${this.kind} rule "${written}" matches no column of ${place}.${hint}`;
    });
    this.unmatched = [];
    for (const [written, isSettled] of this.paths) {
      if (!isSettled)
        warnings.push(`The ${this.kind} rule "${written}" has matched no JSON value so far. Letter case counts.`);
      this.paths.set(written, true);
    }
    return warnings;
  }
}
