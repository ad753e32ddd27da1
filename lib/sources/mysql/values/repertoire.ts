/** Which characters a character set has. The server writes `?` for any other. */
import { charsetFor, holdsCharacters } from "../../../schema/charsets.ts";
import { CODE_PAGES, codePointsOf } from "./code-pages.ts";

const repertoires = new Map<string, ReadonlySet<number>>();

/** It says no to the rare characters that take three bytes in a code page. */
export function holdsText(text: string, charset = "utf8mb4"): boolean {
  if (charset === "binary" || holdsCharacters(charsetFor(text), charset)) return true;
  if (!Object.hasOwn(CODE_PAGES, charset)) return false;
  const repertoire = repertoireOf(charset);
  return [...text].every((character) => repertoire.has(character.codePointAt(0) as number));
}

function repertoireOf(charset: string): ReadonlySet<number> {
  const known = repertoires.get(charset);
  if (known) return known;
  const [page, codePointOf] = [CODE_PAGES[charset], codePointsOf(charset)];
  const found = new Set<number>();
  for (let code = 0; code <= 0xffff; code++)
    if (code <= 0xff || page?.sizeOf(code >> 8, code & 0xff) === 2) found.add(codePointOf(code));
  repertoires.set(charset, found);
  return found;
}
