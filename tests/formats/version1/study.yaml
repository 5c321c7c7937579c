data: data
split: "6:1:5"
seeds: [0, 1]
recipe: {size: 64, batch: 4, images: 8, precision: fp32}
rows:
  - {name: small, factory: "fixed:Fixed"}
  - {name: large, factory: "fixed:Fixed", options: {side: 19}}
claims:
  - {kind: gain, text: Larger boxes fit better., row: large, baseline: small, metric: AP50, gain: 2}
