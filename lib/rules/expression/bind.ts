/** Ties a parsed expression to the columns of one table, once, so that rows only run closures. */
import Big from "big.js";
import { familyOf } from "../../model/column-type.ts";
import type { Value } from "../../model/row.ts";
import { type Column, quoteName, type Table } from "../../schema/table.ts";
import { type Build, FUNCTIONS, OPERATORS } from "./functions.ts";
import type { Node } from "./parse.ts";
import { mapped, numberTerm, ONE, type Read, type Term, temporalTerm, textTerm } from "./terms.ts";

export type Condition = { holds(row: readonly Value[]): boolean } | { missing: string };

const NULL_TERM = numberTerm(() => null);

/** A condition holds where it yields 1. It never holds for a row that lacks a column it reads. */
export function bindCondition(tree: Node, table: Table): Condition {
  const cells = new Set<number>();
  let missing: string | undefined;

  function bind(node: Node): Term {
    switch (node.kind) {
      case "null":
        return NULL_TERM;
      case "number": {
        const value = new Big(node.text);
        return { ...numberTerm(() => value), text: () => node.text };
      }
      case "text":
        return { ...textTerm(() => node.text), constant: node.text };
      case "call": {
        const build = (OPERATORS.get(node.name) ?? FUNCTIONS.get(node.name)?.build) as Build;
        return build(node.args.map(bind) as Parameters<Build>[0]);
      }
      case "column": {
        const cell = table.columns.findIndex(({ name }) => name.toLowerCase() === node.text.toLowerCase());
        const column = table.columns[cell];
        if (!column) missing ??= quoteName(node.text);
        cells.add(cell);
        return column ? columnTerm(column, table, (row) => row[cell] ?? null) : NULL_TERM;
      }
    }
  }

  const { number } = bind(tree);
  const needed = [...cells];
  if (missing) return { missing };
  return { holds: (row) => needed.every((cell) => row[cell] !== undefined) && (number(row)?.eq(ONE) ?? false) };
}

function columnTerm({ type, collation, charset }: Column, table: Table, text: Read<string>): Term {
  const folds = (collation ?? (charset ? undefined : table.collation))?.endsWith("_ci");
  const labels = type.labels ?? [];
  const numbered = (number: (label: string) => number | bigint) => ({
    ...textTerm(text, folds),
    number: mapped(text, (label) => new Big(String(number(label)))),
  });
  switch (familyOf(type)) {
    case "integer":
    case "float":
    case "decimal":
    case "bit":
    case "year":
      return { ...textTerm(text), kind: "number" };
    case "date":
    case "datetime":
      return temporalTerm("datetime", text);
    case "time":
      return temporalTerm("time", text);
    case "enum":
      return numbered((label) => labels.indexOf(label) + 1);
    case "set":
      return numbered((members) =>
        labels.reduce((bits, label, at) => (members.split(",").includes(label) ? bits | (1n << BigInt(at)) : bits), 0n),
      );
    case "binary":
      return { ...textTerm(text), binary: true };
    default:
      return textTerm(text, folds);
  }
}
