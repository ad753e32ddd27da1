/** Turns the JSON objects that hold row images into packed cells, without making a string of any name or value. */
import { Refusal } from "../../base/errors.ts";
import type { Row } from "../../model/row.ts";
import { CLOSE_BRACE, CLOSE_BRACKET, COMMA, OPEN_BRACE, OPEN_BRACKET } from "../syntax.ts";
import { CellWriter } from "./cells.ts";
import type { Scanner } from "./scanner.ts";
import { type KnownText, type TextPool, TextTrie } from "./text-trie.ts";

/** MySQL's limit, twice over for images that hold old values beside the new. */
export const MAX_COLUMNS = 8192;

export interface Image extends Row {
  readonly layout: Layout;
}

/** The names of an object's members, in order. Objects written alike get the same one. */
export class Layout {
  /** The text from here to the next value, as `,"name":`, or to the object's end, which means `undefined`. */
  readonly next = new TextTrie<Layout | undefined>();
  readonly count: number;
  private readonly previous: Layout | undefined;
  private readonly name: string;
  private listed: readonly string[] | undefined;

  constructor(previous?: Layout, name = "") {
    this.previous = previous;
    this.name = name;
    this.count = previous ? previous.count + 1 : 0;
    if (this.count > MAX_COLUMNS) throw new Refusal(`A row has more than ${MAX_COLUMNS} columns.`);
  }

  get names(): readonly string[] {
    if (this.listed) return this.listed;
    const names: string[] = [];
    for (let layout: Layout = this; layout.previous; layout = layout.previous) names.push(layout.name);
    if (new Set(names.map((name) => name.toLowerCase())).size < names.length) {
      throw new Refusal("A row names one column twice.");
    }
    this.listed = names.reverse();
    return names;
  }
}

export class ImageReader {
  /** Where the last value read ends. */
  end = 0;
  private readonly empty = new Layout();
  private readonly pool: TextPool;
  private readonly scanner: Scanner;
  private readonly cells: CellWriter;

  constructor(scanner: Scanner, pool: TextPool) {
    this.scanner = scanner;
    this.pool = pool;
    this.cells = new CellWriter(scanner);
  }

  /** Reads `null`, an object or an array of objects. Any other value gives `undefined`. */
  read(start: number): Image[] | undefined {
    const { scanner } = this;
    if (scanner.isNull(start)) {
      this.end = start + 4;
      return [];
    }
    if (scanner.bytes[start] === OPEN_BRACE) return [this.readImage(start)];
    let at = scanner.skipSpace(start + 1);
    if (scanner.bytes[start] === OPEN_BRACKET && scanner.bytes[at] === OPEN_BRACE) {
      const images = [this.readImage(at)];
      for (at = scanner.skipSpace(this.end); scanner.bytes[at] === COMMA; at = scanner.skipSpace(this.end)) {
        at = scanner.skipSpace(at + 1);
        if (scanner.bytes[at] !== OPEN_BRACE) return this.skip(start, undefined);
        images.push(this.readImage(at));
      }
      this.end = scanner.skipByte(at, CLOSE_BRACKET);
      return images;
    }
    return this.skip(
      start,
      scanner.bytes[start] === OPEN_BRACKET && scanner.bytes[at] === CLOSE_BRACKET ? [] : undefined,
    );
  }

  private skip(start: number, images: Image[] | undefined): Image[] | undefined {
    this.end = this.scanner.skipValue(start, 1);
    return images;
  }

  private readImage(start: number): Image {
    const { scanner, cells } = this;
    const rowStart = cells.beginRow(start);
    let layout = this.empty;
    let at = start + 1;
    for (;;) {
      const match = layout.next.find(scanner, at) ?? this.learnMember(layout, at);
      at += match.length;
      if (match.meaning === undefined) break;
      layout = match.meaning;
      at = cells.add(scanner.skipSpace(at));
    }
    this.end = at;
    return { bytes: cells.slab, start: rowStart, end: cells.endRow(), layout };
  }

  private learnMember(layout: Layout, start: number): KnownText<Layout | undefined> {
    const { scanner } = this;
    const at = scanner.skipSpace(start);
    if (scanner.bytes[at] === CLOSE_BRACE) return layout.next.add(start, at + 1, undefined, this.pool);
    const nameStart = layout.count === 0 ? at : scanner.skipSpace(scanner.skipByte(at, COMMA));
    const nameEnd = scanner.skipString(nameStart);
    const longer = new Layout(layout, scanner.parse(nameStart, nameEnd) as string);
    return layout.next.add(start, scanner.skipColon(nameEnd), longer, this.pool);
  }
}
