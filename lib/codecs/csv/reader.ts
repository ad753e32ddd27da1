/** Reads TiCDC's CSV back. Only a bare null marker is NULL, so the text `\N` survives where it is quoted. */
import type { CsvOptions } from "./options.ts";

export type CsvDialect = Pick<CsvOptions, "delimiter" | "quote" | "nullMarker"> & {
  readonly terminator: string;
  /** Tells by its first field, if that is quoted, that a record has all its text quoted. Bare text is then another null marker. */
  readonly quotesAllText?: (first: string) => boolean;
};

const UNESCAPED: Record<string, string> = { n: "\n", r: "\r" };
const LITERAL = /^(?:[+-]?(?:\d+(?:\.\d*)?|\.\d+)(?:e[+-]?\d+)?|true|false)$/i;

/** Throws a SyntaxError for a record that is malformed or cut short. A line break as terminator may be LF or CRLF. */
export function* csvRecords(
  text: string,
  { delimiter, quote, nullMarker, terminator, quotesAllText }: CsvDialect,
): Generator<(string | null)[]> {
  const terminators = /^\r?\n$/.test(terminator) ? ["\r\n", "\n"] : [terminator];
  const endAt = (at: number) => terminators.find((end) => text.startsWith(end, at))?.length ?? 0;
  const firsts = new Set([delimiter, ...terminators].map((mark) => mark[0]));
  let at = 0;

  function quoted(): string {
    for (let value = "", from = at + 1; ; from = at + 1) {
      const close = text.indexOf(quote, from);
      if (close < 0) throw new SyntaxError("a quote is never closed");
      at = close + 1;
      if (text[at] !== quote) return value + text.slice(from, close);
      value += text.slice(from, at);
    }
  }

  function bare(mustBeLiteral: boolean): string | null {
    const start = at;
    while (at < text.length && !(firsts.has(text[at]) && (text.startsWith(delimiter, at) || endAt(at) > 0))) {
      at += !quote && text[at] === "\\" ? 2 : 1;
    }
    const value = text.slice(start, at);
    if (value === nullMarker) return null;
    if (quote && value.includes(quote)) throw new SyntaxError("a quote stands inside a bare value");
    if (mustBeLiteral && !LITERAL.test(value))
      throw new SyntaxError("a bare value is neither a number nor the null marker");
    return quote ? value : value.replace(/\\(.)/gs, (_, character: string) => UNESCAPED[character] ?? character);
  }

  while (at < text.length) {
    if (endAt(at) > 0) {
      at += endAt(at);
      continue;
    }
    const fields: (string | null)[] = [];
    const opensQuoted = text[at] === quote;
    let isQuoting = false;
    for (let more = true; more; at += more ? delimiter.length : 0) {
      fields.push(quote && text[at] === quote ? quoted() : bare(isQuoting));
      if (opensQuoted && fields.length === 1) isQuoting = quotesAllText?.(fields[0] as string) ?? false;
      more = text.startsWith(delimiter, at);
    }
    if (at < text.length && endAt(at) === 0) throw new SyntaxError("text follows a closing quote");
    yield fields;
  }
}
