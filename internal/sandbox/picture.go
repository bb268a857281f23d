package sandbox

import (
	"bytes"
	"context"
	"image"
	"image/color"
	"image/png"
	"math"

	"github.com/stokerhq/stoker/handlers/media"
	"github.com/stokerhq/stoker/jobs"
	"github.com/stokerhq/stoker/storage"
)

// uploadSunrise draws a picture for an item, and indexes it.
func uploadSunrise(ctx context.Context, account *storage.Account, item jobs.Item) (media.File, error) {
	const width, height, horizon, radius = 320, 200, 140, 45
	img := image.NewRGBA(image.Rect(0, 0, width, height))
	for y := range uint8(height) {
		for x := range width {
			c := color.RGBA{R: 90 + y, G: 80 + y/2, B: 170 - y/2, A: 255}
			if y >= horizon {
				c = color.RGBA{R: 20, G: 60, B: 250 - y, A: 255}
			} else if math.Hypot(float64(x-width/2), float64(y)-horizon) < radius {
				c = color.RGBA{R: 255, G: 215, B: 110, A: 255}
			}
			img.SetRGBA(x, int(y), c)
		}
	}
	var file bytes.Buffer
	if err := png.Encode(&file, img); err != nil {
		return media.File{}, err
	}
	return media.NewStore(account).Upload(ctx, item, "sunrise.png", bytes.NewReader(file.Bytes()), int64(file.Len()))
}
