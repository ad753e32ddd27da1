/** JSON documents as MySQL prints them. Numbers keep their digits, and members their order. */
import { doubleText } from "../../model/float.ts";
import { NO_SHORTCUT, type Reading, type ValueReader } from "./reader.ts";

/** Between strings: separators, space, and numbers with an exponent. */
const RESPELT = /[,:]|\s+|(?<![\d.])\d[\d.]*[eE][+-]?\d+/g;
const UNUSUAL_ESCAPE = /\\[u/]/;

export function jsonReader({ refusal }: Reading): ValueReader {
  return {
    shortcut: NO_SHORTCUT,
    convert(text) {
      if (!isJson(text)) throw refusal();
      return mysqlJson(text);
    },
  };
}

function isJson(text: string): boolean {
  try {
    JSON.parse(text);
    return true;
  } catch {
    return false;
  }
}

function mysqlJson(json: string): string {
  let printed = "";
  let at = 0;
  for (let open = json.indexOf('"'); open >= 0; open = json.indexOf('"', at)) {
    printed += json.slice(at, open).replace(RESPELT, respell);
    for (at = open + 1; json[at] !== '"'; at += json[at] === "\\" ? 2 : 1);
    const string = json.slice(open, ++at);
    printed += UNUSUAL_ESCAPE.test(string) ? JSON.stringify(JSON.parse(string)) : string;
  }
  return printed + json.slice(at).replace(RESPELT, respell);
}

function respell(token: string): string {
  if (token === "," || token === ":") return `${token} `;
  return token.trim() && mysqlDouble(token);
}

/** Java writes `1.0E10` for MySQL's `10000000000.0`. */
function mysqlDouble(token: string): string {
  const value = Number(token);
  if (!Number.isFinite(value)) return token;
  const plain = doubleText(value);
  if (plain.includes(".") ? value >= 1e-15 : value < 1e15) return plain.includes(".") ? plain : `${plain}.0`;
  return value.toExponential().replace("e+", "e");
}
