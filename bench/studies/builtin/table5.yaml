name: table5
title: Ablation of AFMSFFNet's three modules
paper: "AFMSFFNet: An Anchor-Free-Based Feature Fusion Model for Ship Detection. Remote Sensing 16(18):3465, 2024. doi:10.3390/rs16183465"
paper_data: ssdd
data: ssdd
fallback: simulated
voc_ap: all-point
recipe: {flips: all}

rows:
  - name: yolox-tiny
    model: yolox-tiny
    factors: {LCA: false, AWF: false, MGA: false}
  - name: lca
    title: YOLOX-tiny + LCA
    model: afmsffnet
    options: {attention: lca, awf: false, mga: false}
    factors: {LCA: true, AWF: false, MGA: false}
  - name: awf
    title: YOLOX-tiny + AWF
    model: afmsffnet
    options: {attention: null, awf: true, mga: false}
    factors: {LCA: false, AWF: true, MGA: false}
  - name: mga
    title: YOLOX-tiny + MGA
    model: afmsffnet
    options: {attention: null, awf: false, mga: true}
    factors: {LCA: false, AWF: false, MGA: true}
  - name: lca-awf
    title: YOLOX-tiny + LCA + AWF
    model: afmsffnet
    options: {attention: lca, awf: true, mga: false}
    factors: {LCA: true, AWF: true, MGA: false}
  - name: lca-mga
    title: YOLOX-tiny + LCA + MGA
    model: afmsffnet
    options: {attention: lca, awf: false, mga: true}
    factors: {LCA: true, AWF: false, MGA: true}
  - name: awf-mga
    title: YOLOX-tiny + AWF + MGA
    model: afmsffnet
    options: {attention: null, awf: true, mga: true}
    factors: {LCA: false, AWF: true, MGA: true}
  - name: afmsffnet
    model: afmsffnet
    factors: {LCA: true, AWF: true, MGA: true}

tables:
  - name: table5
    title: Ablation (the paper's Table 5)
    rows: [yolox-tiny, lca, awf, mga, lca-awf, lca-mga, awf-mga, afmsffnet]
    columns: [AP, AP50, AP75, params, latency]
    ablation: true
    pictured: [yolox-tiny, afmsffnet]
    paper_note: >-
      The paper trained once from pretrained weights, and tested on an unpublished tenth of the images.
      Its AP50 is most likely VOC's.
    paper:
      yolox-tiny: {AP: 54.7, AP50: 95.55, AP75: 61.36}
      lca:        {AP: 56.4, AP50: 97.17, AP75: 61.65}
      awf:        {AP: 54.6, AP50: 96.91, AP75: 59.96}
      mga:        {AP: 54.9, AP50: 97.16, AP75: 61.49}
      lca-awf:    {AP: 56.3, AP50: 97.43, AP75: 62.02}
      lca-mga:    {AP: 55.8, AP50: 97.23, AP75: 62.52}
      awf-mga:    {AP: 54.3, AP50: 97.38, AP75: 61.56}
      afmsffnet:  {AP: 55.9, AP50: 97.87, AP75: 63.67}

# The paper's AP50 is most likely VOC's all-point AP, so its claims are judged in that metric.
claims:
  - {kind: gain, text: LCA adds 1.7 points of AP.,
     row: lca, baseline: yolox-tiny, metric: AP, gain: 1.7}
  - {kind: gain, text: LCA adds 1.62 points of AP50.,
     row: lca, baseline: yolox-tiny, metric: VOC_AP50, gain: 1.62}
  - {kind: gain, text: MGA adds 1.61 points of AP50.,
     row: mga, baseline: yolox-tiny, metric: VOC_AP50, gain: 1.61}
  - {kind: gain, text: AWF adds 1.36 points of AP50.,
     row: awf, baseline: yolox-tiny, metric: VOC_AP50, gain: 1.36}
  - {kind: gain, text: AWF costs 0.1 points of AP.,
     row: yolox-tiny, baseline: awf, metric: AP, gain: 0.1}
  - {kind: gain, text: AWF costs 1.4 points of AP75.,
     row: yolox-tiny, baseline: awf, metric: AP75, gain: 1.4}
  - {kind: gain, text: LCA and AWF together add 1.88 points of AP50.,
     row: lca-awf, baseline: yolox-tiny, metric: VOC_AP50, gain: 1.88}
  - {kind: best, text: "LCA and AWF complement each other: together they beat either alone in AP50.",
     row: lca-awf, rivals: [lca, awf], metric: VOC_AP50}
  - {kind: gain, text: LCA and MGA together add 1.68 points of AP50.,
     row: lca-mga, baseline: yolox-tiny, metric: VOC_AP50, gain: 1.68}
  - {kind: gain, text: All three modules add 1.2 points of AP.,
     row: afmsffnet, baseline: yolox-tiny, metric: AP, gain: 1.2}
  - {kind: gain, text: All three modules add 2.32 points of AP50.,
     row: afmsffnet, baseline: yolox-tiny, metric: VOC_AP50, gain: 2.32}
  - {kind: gain, text: All three modules add 2.31 points of AP75.,
     row: afmsffnet, baseline: yolox-tiny, metric: AP75, gain: 2.31}
