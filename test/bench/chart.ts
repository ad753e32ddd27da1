const [LEFT, TOP, STEP, PLOT_WIDTH] = [230, 48, 26, 400];

/** One bar for each job: its speed as a multiple of the baseline's. */
export function drawChart(ratios) {
  const jobs = Object.entries(ratios);
  const unit = PLOT_WIDTH / Math.max(...Object.values(ratios), 1);
  const bottom = TOP + jobs.length * STEP;
  const bars = jobs.map(([name, ratio], at) => {
    const [y, width] = [TOP + at * STEP, Math.round(ratio * unit)];
    return `<text x="${LEFT - 8}" y="${y + 14}" text-anchor="end">${name}</text>
<rect x="${LEFT}" y="${y}" width="${width}" height="18" fill="#2a78b5"/>
<text x="${LEFT + 6}" y="${y + 14}" fill="#fff">${ratio.toFixed(2)}×</text>`;
  });
  const one = Math.round(LEFT + unit);
  return `<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 660 ${bottom + 28}" font-family="sans-serif" font-size="13">
<title>Tailrace's rows per CPU second, as a multiple of the baseline's</title>
<rect width="100%" height="100%" fill="#fff"/>
<text x="12" y="24" font-size="15" font-weight="bold">Rows per CPU second, as a multiple of the baseline's</text>
${bars.join("\n")}
<path d="M${one} ${TOP - 6}V${bottom}" stroke="#222" stroke-dasharray="4 3"/>
<text x="${one}" y="${bottom + 16}" text-anchor="middle">baseline</text>
</svg>
`;
}
