// Loads each address in Chromium, and prints as JSON the median milliseconds until its load event.
const { chromium } = require("playwright-core");

const LOADS = 5;

async function main() {
  const [executablePath, ...addresses] = process.argv.slice(2);
  const browser = await chromium.launch({ executablePath, args: ["--disable-background-networking"] });
  const page = await browser.newPage();
  const medians = [];
  for (const address of addresses) {
    const times = [];
    while (times.length < LOADS) {
      await page.goto(address);
      times.push(await page.evaluate(() => performance.getEntriesByType("navigation")[0].loadEventStart));
    }
    medians.push(times.sort((a, b) => a - b)[LOADS >> 1]);
  }
  await browser.close();
  console.log(JSON.stringify(medians));
}

main();
