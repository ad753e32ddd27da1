/**
 * A change has a delete half (its old row) and a write half (its new one). Each half lays claim to key values,
 * and is superseded by a later half that touched the same ones.
 */
import type { Shape } from "../model/change.ts";
import { ABSENT, Cells, NULL, type Row } from "../model/row.ts";
import type { Catalog } from "../schema/catalog.ts";
import { tableId } from "../schema/table.ts";
import { keysOf } from "./keys.ts";

export type Half = "delete" | "write";

interface Claim {
  readonly label: string;
  readonly cells: readonly number[];
  /** Which halves this can supersede, and which halves can do so. */
  readonly of: Half | "either";
  readonly by: Half | "either";
  /** A unique value that holds a NULL equals no other. */
  readonly nullsDiffer: boolean;
}

export class Claims {
  private readonly catalog: Catalog;
  private readonly byShape = new Map<Shape, Claim[]>();
  private readonly cells = new Cells();
  private readonly fallback = new Cells();

  constructor(catalog: Catalog) {
    this.catalog = catalog;
  }

  /**
   * The values through which a half can be superseded (`of`), or supersede another (`by`).
   * Cells absent from `row` are taken from `rest`, since a minimal new image leaves an unchanged key out.
   */
  values(role: "of" | "by", half: Half, shape: Shape, row: Row, rest: Row | undefined): string[] {
    this.cells.load(row);
    this.fallback.load(rest ?? row);
    return this.claimsOf(shape).flatMap((claim) => {
      if (claim[role] !== "either" && claim[role] !== half) return [];
      let value = claim.label;
      for (const cell of claim.cells) {
        const cells = this.cells.tag(cell) === ABSENT ? this.fallback : this.cells;
        const tag = cells.tag(cell);
        if (claim.nullsDiffer && (tag === ABSENT || tag === NULL)) return [];
        const text = cells.bytes.toString("latin1", cells.start(cell), cells.end(cell));
        value += tag === NULL ? "|" : `|${text.length}:${text}`;
      }
      return value;
    });
  }

  private claimsOf(shape: Shape): Claim[] {
    const claims = this.byShape.get(shape) ?? describeClaims(this.catalog, shape);
    this.byShape.set(shape, claims);
    return claims;
  }
}

function describeClaims(catalog: Catalog, shape: Shape): Claim[] {
  const names = shape.columns.map(({ name }) => name.toLowerCase());
  const claim = (columns: readonly string[], of: Claim["of"], by: Claim["by"], nullsDiffer: boolean): Claim[] => {
    const wanted = columns.map((name) => name.toLowerCase());
    const cells = wanted.map((name) => names.indexOf(name));
    const label = JSON.stringify([tableId(shape.database, shape.table), of, wanted]);
    return cells.includes(-1) ? [] : [{ label, cells, of, by, nullsDiffer }];
  };

  const keys = keysOf(catalog, shape);
  if (keys.state === "known") {
    const unique = keys.unique.filter((key) => key !== keys.rowKey);
    return [
      claim(keys.rowKey, "either", "either", true),
      ...unique.map((key) => claim(key, "write", "either", true)),
    ].flat();
  }
  // Without a key, a row is all of its values, and only its deletion outdates it.
  if (keys.state === "none") return claim(names, "write", "delete", false);
  // Any column could be the key, so only rows that share no value are sure to be different rows.
  return names.flatMap((name) => claim([name], "either", "either", true));
}
