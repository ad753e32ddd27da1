/** What the tokens of a condition stand for. */
import { refuse } from "../../config/refuse.ts";
import { type Token, tokenize, unquoted } from "../../schema/sql-tokens.ts";

export interface Word {
  readonly kind: "number" | "text" | "column" | "symbol";
  readonly text: string;
  /** For a symbol or an unquoted name: its one lower-case spelling. */
  readonly word?: string;
  readonly offset: number;
}

const MAX_LENGTH = 1 << 18;
const MAX_EXPONENT = 999;
const SYMBOLS = new Set("<=> <= >= <> != && || - + * / % = < > ! ( ) ,".split(" "));
const SYNONYMS = new Map(Object.entries({ "<>": "!=", "&&": "and", "||": "or", "%": "mod", rlike: "regexp" }));

export function readWords(source: string): Word[] {
  if (source.length > MAX_LENGTH) refuse(`it is longer than ${MAX_LENGTH} characters`);
  return [...tokenize(source)].map(
    (token) => wordOf(token) ?? refuse(`cannot read what starts at character ${token.start + 1}`),
  );
}

function wordOf(token: Token): Word | undefined {
  const [text, offset] = [unquoted(token), token.start];
  const word = SYNONYMS.get(text.toLowerCase()) ?? text.toLowerCase();
  switch (token.kind) {
    case "number":
      return Math.abs(Number(word.split("e")[1] ?? 0)) > MAX_EXPONENT ? undefined : { kind: "number", text, offset };
    case "string":
      return { kind: "text", text, offset };
    case "name":
      return text === "" ? undefined : { kind: "column", text, offset };
    // MySQL would take `1st` for a name, but it is more likely a slip.
    case "word":
      return /^\d/.test(text) ? undefined : { kind: "column", text, word, offset };
    case "symbol":
      return SYMBOLS.has(text) ? { kind: "symbol", text, word, offset } : undefined;
    case "bytes":
      return undefined;
  }
}
