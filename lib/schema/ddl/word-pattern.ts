/**
 * Patterns over a statement's words, of which there is one for each token. They are greedy, and never backtrack.
 * In a string, spaces separate words, `A|B` is either, `A?` is optional, `^` is the start and `$` the end.
 */
export type Pattern = string | Matcher | readonly Pattern[];

/** Gives the place after a match that begins at `at`. */
export type Matcher = (words: readonly string[], at: number) => number | undefined;

export function sequence(...patterns: readonly Pattern[]): Matcher {
  const parts = patterns.flatMap((pattern) => {
    if (typeof pattern === "string") return pattern.split(" ").map(literal);
    return typeof pattern === "function" ? pattern : sequence(...pattern);
  });
  return (words, start) => {
    let at: number | undefined = start;
    for (const part of parts) {
      at = part(words, at);
      if (at === undefined) break;
    }
    return at;
  };
}

export function word(accepts: (word: string) => boolean): Matcher {
  return (words, at) => (at < words.length && accepts(words[at] as string) ? at + 1 : undefined);
}

export function oneOf(...patterns: readonly Pattern[]): Matcher {
  const choices = patterns.map((pattern) => sequence(pattern));
  return (words, at) => choices.reduce<number | undefined>((end, choice) => end ?? choice(words, at), undefined);
}

export function optional(...patterns: readonly Pattern[]): Matcher {
  return oneOf(patterns, []);
}

/** Any number of times, or none. */
export function repeated(...patterns: readonly Pattern[]): Matcher {
  const matcher = sequence(patterns);
  return (words, start) => {
    let at = start;
    for (let end = matcher(words, at); end !== undefined && end > at; end = matcher(words, at)) at = end;
    return at;
  };
}

/** Like `notAt` and `after`, this takes no words. */
export function before(...patterns: readonly Pattern[]): Matcher {
  const matcher = sequence(patterns);
  return (words, at) => (matcher(words, at) === undefined ? undefined : at);
}

export function notAt(...patterns: readonly Pattern[]): Matcher {
  const matcher = sequence(patterns);
  return (words, at) => (matcher(words, at) === undefined ? at : undefined);
}

const MAX_WORDS_BEHIND = 8;

export function after(...patterns: readonly Pattern[]): Matcher {
  const matcher = sequence(patterns);
  return (words, at) => {
    for (let start = Math.max(at - MAX_WORDS_BEHIND, 0); start < at; start++) {
      if (matcher(words, start) === at) return at;
    }
    return undefined;
  };
}

/** The words before the next match, or all the rest. */
export function upTo(...patterns: readonly Pattern[]): Matcher {
  return repeated(notAt(patterns), ANY);
}

export const ANY = word(() => true);

function literal(text: string): Matcher {
  if (text === "^") return (_, at) => (at === 0 ? at : undefined);
  if (text === "$") return (words, at) => (at === words.length ? at : undefined);
  if (text.endsWith("?")) return optional(text.slice(0, -1));
  const choices = new Set(text.split("|"));
  return word((candidate) => choices.has(candidate));
}
