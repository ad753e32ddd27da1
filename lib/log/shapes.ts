/**
 * A segment's shapes, as lines of JSON. Tables are often alike in all but their names, so that outline is written once.
 *
 *     first line    [outline's number, database, table] for each shape
 *     other lines   the outlines: shapes whose names are empty
 */
import { LRUCache } from "lru-cache";
import type { Shape } from "../model/change.ts";
import { tableId } from "../schema/table.ts";

const LINE_FEED = 0x0a;

interface Outline {
  /** Within this thread. */
  readonly id: number;
  readonly shape: Shape;
  readonly line: Buffer;
}

interface Spelling {
  readonly outline: Outline;
  readonly names: string;
  /** What a reader will make of it. */
  readonly read: Shape;
}

let outlineCount = 0;
const outlines = new LRUCache<string, Outline>({ maxSize: 32 << 20, sizeCalculation: ({ line }) => line.length });
/** Every segment that holds a shape gives the same object for it, so per-table work is not done again. */
const knownShapes = new LRUCache<string, Shape>({
  maxSize: 32 << 20,
  sizeCalculation: ({ columns }) => 256 + 64 * columns.length,
});
const spellings = new WeakMap<Shape, Spelling>();

/** Also gives what `readShapes` would. */
export function packShapes(shapes: readonly Shape[]): { lines: Buffer; read: Shape[] } {
  const spelt = shapes.map(spellingOf);
  const numbers = new Map<Outline, number>();
  const listed = spelt.map(({ outline, names }) => {
    if (!numbers.has(outline)) numbers.set(outline, numbers.size);
    return `[${numbers.get(outline)},${names}]`;
  });
  const lines = [Buffer.from(`[${listed.join()}]`), ...Array.from(numbers.keys(), ({ line }) => line)];
  return { lines: Buffer.concat(lines), read: spelt.map(({ read }) => read) };
}

export function readShapes(bytes: Buffer): Shape[] {
  const lines = linesIn(bytes);
  // Up to format 3, each shape was whole, on a line of its own.
  if (!lines[0]?.startsWith("[")) return lines.map((json) => spellingOf(JSON.parse(json)).read);
  const numbered = lines.slice(1).map(outlineIn);
  const listed: [number, string, string][] = JSON.parse(lines[0]);
  return listed.map(([number, database, table]) => shapeWith(numbered[number] as Outline, database, table));
}

/** Each is a string of its own: a piece of a larger one would keep all of that alive in the cache. */
function linesIn(lines: Buffer): string[] {
  const found: string[] = [];
  for (let start = 0, end = 0; start < lines.length; start = end + 1) {
    const lineFeed = lines.indexOf(LINE_FEED, start);
    end = lineFeed < 0 ? lines.length : lineFeed;
    found.push(lines.toString("utf8", start, end));
  }
  return found;
}

function spellingOf(written: Shape): Spelling {
  const known = spellings.get(written);
  if (known) return known;
  const { database, table } = written;
  const outline = outlineIn(JSON.stringify({ ...written, database: "", table: "" }));
  const names = JSON.stringify([database, table]).slice(1, -1);
  const spelling = { outline, names, read: shapeWith(outline, database, table) };
  spellings.set(written, spelling);
  return spelling;
}

function outlineIn(json: string): Outline {
  const known = outlines.get(json);
  if (known) return known;
  const outline = { id: outlineCount++, shape: JSON.parse(json), line: Buffer.from(`\n${json}`) };
  outlines.set(json, outline);
  return outline;
}

function shapeWith(outline: Outline, database: string, table: string): Shape {
  const key = `${outline.id} ${tableId(database, table)}`;
  const known = knownShapes.get(key);
  if (known) return known;
  const shape = { ...outline.shape, database, table };
  knownShapes.set(key, shape);
  return shape;
}
