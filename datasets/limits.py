"""The largest input that is accepted. Each limit lies above what real datasets hold."""

PIXELS = 500_000_000  # of an image that is decoded whole; a Sentinel-1 scene has about 430 million
TIFF_PIXELS = 4_000_000_000  # a TIFF is read by window; a map-projected Sentinel-1 scene has about 700 million
SIDE = 200_000
IMAGE_BYTES = 2_000_000_000  # of a file that is decoded whole
JSON_BYTES = 2_000_000_000  # COCO's training labels take 470 MB
LIST_BYTES = 200_000_000  # a split list or a split file
LABEL_BYTES = 20_000_000  # one image's labels, a class list or a data.yaml
FOLDER_DEPTH = 32
FILES = 5_000_000
COORDINATE = 1e9
