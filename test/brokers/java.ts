/** What starting and reading either broker takes. */
import { execFile, execFileSync } from "node:child_process";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { promisify } from "node:util";
import { classPath } from "../support/jars.ts";

export function javaArguments(broker, args) {
  const options = ["-Xmx1500m", "-Dfile.encoding=UTF-8", "-Djava.net.preferIPv4Stack=true"];
  return [...options, "-cp", classPath(join(import.meta.dirname, broker)), ...args];
}

export const java = (broker, args) => promisify(execFile)("java", javaArguments(broker, args), { maxBuffer: 1 << 29 });

/** Through the broker's own Java client. */
export async function readTopic(broker, args) {
  const { stdout } = await java(broker, [join(import.meta.dirname, broker, "Read.java"), ...args]);
  const lines = stdout.split("\n").filter((line) => /^\d+\t/.test(line));
  return lines.map((line) => line.split("\t")).map(([at, key, value]) => ({ partition: Number(at), key, value }));
}

export function writeProperties(path, properties) {
  writeFileSync(
    path,
    Object.entries(properties)
      .map((pair) => `${pair.join("=")}\n`)
      .join(""),
  );
  return path;
}

export function selfSigned(folder) {
  const [cert, key] = [join(folder, "cert.pem"), join(folder, "key.pem")];
  const request = "req -x509 -newkey rsa:2048 -nodes -subj /CN=broker -addext subjectAltName=IP:127.0.0.1";
  execFileSync("openssl", [...request.split(" "), "-out", cert, "-keyout", key], { stdio: "ignore" });
  return { cert, key };
}
