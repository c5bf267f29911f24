name: partita
display_name: Partita
categories: [Segmentation, Annotation]
contributions:
  commands:
    - id: partita.panel
      title: Segment with Partita
      python_name: partita.viewer.panel:Panel
  widgets:
    - command: partita.panel
      display_name: Segment
