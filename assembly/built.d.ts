/** A compiled kernel in base64, which scripts/build-kernel.mjs writes and `imports` in package.json names. */
declare const binary: string;
export default binary;
