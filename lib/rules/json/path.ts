/** MySQL's JSON paths, which select what `JSON_EXTRACT` would: `$.a`, `$."a b"`, `$.*`, `$[0]`, `$[*]`, `$**.a`. */
import { refuse } from "../../config/refuse.ts";
import { childrenOf, type JsonNode } from "./document.ts";

export type JsonPath = (root: JsonNode) => ReadonlySet<JsonNode>;

type Leg = (node: JsonNode) => readonly JsonNode[];

const INDEX = String.raw`\d+|last(?:\s*-\s*\d+)?`;
const MEMBER = String.raw`\.\s*(?<member>\*|[\p{ID_Start}$_][\p{ID_Continue}$]*|"(?:[^"\\]|\\.)*")`;
const CELLS = String.raw`\[\s*(?:\*|(?<from>${INDEX})(?:\s+to\s+(?<to>${INDEX}))?)\s*\]`;
const LEG = new RegExp(String.raw`\s*(?<deep>\*\*\s*)?(?:${MEMBER}|${CELLS})`, "uy");

/** `text` starts with `$`. Bad syntax is a `UsageError`. */
export function readPath(text: string): JsonPath {
  const legs: Leg[] = [];
  for (let at = 1; at < text.length; at = LEG.lastIndex) {
    LEG.lastIndex = at;
    const { deep, member, from, to } = LEG.exec(text)?.groups ?? refuseRest(text.slice(at));
    if (deep) legs.push(selfAndDescendants);
    legs.push(member ? memberLeg(member) : from ? cellsLeg(from, to ?? from) : everyCell);
  }
  return (root) => {
    let nodes = new Set([root]);
    for (const leg of legs) nodes = new Set([...nodes].flatMap(leg));
    return nodes;
  };
}

function refuseRest(rest: string): never {
  return refuse(
    `the JSON path cannot be read from ${JSON.stringify(rest)} on; it takes .name, ."any name", .*, [0], [1 to last], [*] and **.name`,
  );
}

const selfAndDescendants: Leg = (node) => [node, ...childrenOf(node).flatMap(selfAndDescendants)];
const everyCell: Leg = (node) => (node.kind === "array" ? node.elements : []);

function memberLeg(written: string): Leg {
  if (written === "*") return (node) => (node.kind === "object" ? childrenOf(node) : []);
  const name = written.startsWith('"') ? quotedName(written) : written;
  return (node) => {
    const child = node.kind === "object" && node.members.get(name);
    return child ? [child] : [];
  };
}

function quotedName(written: string): string {
  try {
    return JSON.parse(written);
  } catch {
    return refuse(`${written} is not a JSON string`);
  }
}

/** To an index, what is not an array is an array of itself. */
function cellsLeg(from: string, to: string): Leg {
  const [first, last] = [placeOf(from), placeOf(to)];
  if (from.startsWith("last") === to.startsWith("last") && first(0) > last(0))
    refuse(`the range [${from} to ${to}] is empty`);
  return (node) => {
    const cells = node.kind === "array" ? node.elements : [node];
    return cells.slice(Math.max(0, first(cells.length)), Math.max(0, last(cells.length) + 1));
  };
}

function placeOf(index: string): (length: number) => number {
  const number = Number(index.replace(/\D/g, ""));
  return index.startsWith("last") ? (length) => length - 1 - number : () => number;
}
