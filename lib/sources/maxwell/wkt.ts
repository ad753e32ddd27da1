/** Maxwell sends geometry as well-known text, without its SRID. MySQL's own form is the SRID and well-known binary. */
import { ByteWriter } from "../../base/bytes.ts";
import { isNumber } from "../values/numbers.ts";

/** In the order of their codes, from 1. */
const KINDS = ["POINT", "LINESTRING", "POLYGON", "MULTIPOINT", "MULTILINESTRING", "MULTIPOLYGON", "GEOMETRYCOLLECTION"];
const [POINT, LINESTRING, POLYGON, COLLECTION] = [1, 2, 3, 7];
const MULTI = 3;
const LITTLE_ENDIAN = 1;
const MAX_DEPTH = 100;

export function geometryFromWkt(text: string): Buffer | undefined {
  const tokens = (text.toUpperCase().match(/[(),]|[^\s(),]+/g) ?? []).reverse();
  const out = new ByteWriter(64);
  const takes = (token: string) => tokens.at(-1) === token && tokens.pop() !== undefined;

  function uint32(value: number): number {
    out.reserve(4);
    out.length = out.bytes.writeUInt32LE(value, out.length);
    return out.length - 4;
  }

  function coordinate(): boolean {
    const token = tokens.pop() ?? "";
    out.reserve(8);
    out.length = out.bytes.writeDoubleLE(Number(token), out.length);
    return isNumber(token);
  }

  const point = () => coordinate() && coordinate();

  function list(item: () => boolean): boolean {
    const countAt = uint32(0);
    if (takes("EMPTY")) return true;
    let count = 0;
    if (!takes("(")) return false;
    do {
      if (!item()) return false;
      out.bytes.writeUInt32LE(++count, countAt);
    } while (takes(","));
    return takes(")");
  }

  function geometry(depth: number, kind = KINDS.indexOf(tokens.pop() ?? "") + 1): boolean {
    if (kind === 0 || depth > MAX_DEPTH) return false;
    out.byte(LITTLE_ENDIAN);
    uint32(kind);
    if (kind === POINT) return takes("(") ? point() && takes(")") : point();
    if (kind === LINESTRING) return list(point);
    if (kind === POLYGON) return list(() => list(point));
    return list(() => geometry(depth + 1, kind === COLLECTION ? undefined : kind - MULTI));
  }

  uint32(0);
  return geometry(0) && tokens.length === 0 ? out.view() : undefined;
}
