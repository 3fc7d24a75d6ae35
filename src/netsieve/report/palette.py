"""The Okabe-Ito palette, which stays distinguishable under colour blindness."""

BLUE, ORANGE, GREEN, PURPLE, SKY, RED = "#0072B2", "#E69F00", "#009E73", "#CC79A7", "#56B4E9", "#D55E00"
GREY = "#707070"
COLOURS = (BLUE, ORANGE, GREEN, PURPLE, SKY, RED)
