// The oracle for images: sharp, on one thread.
//
//   node sharp.mjs render DIR FILE...   writes each as sharp normalises it, to DIR/NAME.png
//   node sharp.mjs time FILE            reads counts of passes, and prints the CPU milliseconds of each
//   node sharp.mjs convert FILE FORMAT OPTIONS   prints the file in another encoding
import { readFileSync } from "node:fs";
import { basename, join } from "node:path";
import process from "node:process";
import { createInterface } from "node:readline";
import sharp from "sharp";

sharp.concurrency(1);
sharp.cache(false);

const normalise = (input) =>
  sharp(input).autoOrient().resize(2000, 2000, { fit: "inside", withoutEnlargement: true });

const commands = {
  async render(dir, ...files) {
    for (const file of files) {
      await normalise(file).png({ compressionLevel: 0 }).toFile(join(dir, `${basename(file)}.png`));
    }
  },

  async time(file) {
    const input = readFileSync(file);
    const encode = file.endsWith(".png") ? (image) => image.png() : (image) => image.jpeg({ quality: 85 });
    for await (const passes of createInterface({ input: process.stdin })) {
      const before = process.cpuUsage();
      for (let i = 0; i < Number(passes); i++) await encode(normalise(input)).toBuffer();
      const { user, system } = process.cpuUsage(before);
      process.stdout.write(`${(user + system) / 1000}\n`);
    }
  },

  async convert(file, format, options) {
    process.stdout.write(await sharp(file).toFormat(format, JSON.parse(options)).toBuffer());
  },
};

const [command, ...args] = process.argv.slice(2);
await commands[command](...args);
