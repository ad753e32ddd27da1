/** What a mask makes of a column and of its values. */
import { createHmac, createSecretKey, scryptSync } from "node:crypto";
import { familyOf } from "../model/column-type.ts";
import type { Column } from "../schema/table.ts";

export interface Mask {
  /** Different values stay different, so the column can still be a key. */
  readonly keepsIdentity: boolean;
  /** Set where it masks only these paths of a JSON document. */
  readonly paths?: readonly string[];
  typeOf(column: Column): Column["type"];
  valuesOf(column: Column): (value: string) => string;
  /** Differs between masks that give different values. It is stored. */
  fingerprint(salt: string): string;
}

/** Enough to notice another secret, and too little to single one out. Each guess at it costs a run of scrypt. */
const CHECK_BYTES = 3;
const REDACTED = "[redacted]";

export const redactMask: Mask = {
  keepsIdentity: false,
  typeOf: () => ({ name: "varchar", length: REDACTED.length }),
  valuesOf: () => () => REDACTED,
  fingerprint: () => "redact",
};

/** HMAC-SHA-256 in hex. Neither table nor column goes into it, so equal values join across tables. */
export function hashMask(key: string): Mask {
  const secret = createSecretKey(key, "utf8");
  const checks = new Map<string, string>();
  return {
    keepsIdentity: true,
    typeOf: () => ({ name: "char", length: 64 }),
    valuesOf({ type }) {
      const encoding = familyOf(type) === "binary" ? "latin1" : "utf8";
      return (value) => createHmac("sha256", secret).update(value, encoding).digest("hex");
    },
    fingerprint(salt) {
      if (!checks.has(salt)) checks.set(salt, scryptSync(key, salt, CHECK_BYTES).toString("hex"));
      return `hash ${checks.get(salt)}`;
    },
  };
}

/** Keeps nothing that could hold a clear value: no default, labels or comment. */
export function maskedColumn(column: Column, mask: Mask): Column {
  const { name, nullable, generated } = column;
  return { name, type: mask.typeOf(column), nullable, ...(generated === "virtual" && { generated }) };
}
