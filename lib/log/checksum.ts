import { crc32 } from "node:zlib";

/** The CRC-32 of the pieces laid end to end. zlib takes an empty one as a request to start again. */
export function checksumOf(pieces: readonly Uint8Array[]): number {
  return pieces.reduce((crc, piece) => (piece.length > 0 ? crc32(piece, crc) : crc), 0);
}
