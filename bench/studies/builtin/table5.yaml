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
    title: "Table 5: ablation"
    rows: [yolox-tiny, lca, awf, mga, lca-awf, lca-mga, awf-mga, afmsffnet]
    columns: [AP, AP50, AP75, params, latency]
    ablation: true
    pictured: [yolox-tiny, afmsffnet]
    paper_note: The paper trained once from pretrained weights, and tested on an unpublished tenth of the images.
    paper:
      yolox-tiny: {AP: 54.7, AP50: 95.55, AP75: 61.36}
      lca:        {AP: 56.4, AP50: 97.17, AP75: 61.65}
      awf:        {AP: 54.6, AP50: 96.91, AP75: 59.96}
      mga:        {AP: 54.9, AP50: 97.16, AP75: 61.49}
      lca-awf:    {AP: 56.3, AP50: 97.43, AP75: 62.02}
      lca-mga:    {AP: 55.8, AP50: 97.23, AP75: 62.52}
      awf-mga:    {AP: 54.3, AP50: 97.38, AP75: 61.56}
      afmsffnet:  {AP: 55.9, AP50: 97.87, AP75: 63.67}
