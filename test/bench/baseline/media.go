package main

import (
	"bytes"
	"context"
	"fmt"
	"image"
	_ "image/jpeg"
	_ "image/png"
	"io"
	"path"
	"strconv"
	"strings"

	"github.com/Azure/azure-sdk-for-go/sdk/data/aztables"
	"github.com/Azure/azure-sdk-for-go/sdk/storage/azblob"
)

const headerBytes = 32 << 10

func mediaKey(name string) key {
	tenant, _, _ := strings.Cut(name, "/")
	return key{tenant + ":Media", digest(name)}
}

func (a *account) count(ctx context.Context, name string, delta int) error {
	_, err := a.media.add(ctx, mediaKey(name), "refCount", delta)
	return err
}

// index makes one ranged read and one write.
func (a *account) index(ctx context.Context, name string) error {
	blob, err := a.blobs.DownloadStream(ctx, "media", name, &azblob.DownloadStreamOptions{Range: azblob.HTTPRange{Count: headerBytes}})
	if err != nil {
		return err
	}
	defer blob.Body.Close()
	header, err := io.ReadAll(blob.Body)
	if err != nil {
		return err
	}
	picture, _, err := image.DecodeConfig(bytes.NewReader(header))
	if err != nil {
		return err
	}
	size, err := strconv.Atoi(path.Base(*blob.ContentRange)) // "bytes 0-99/size"
	if err != nil {
		return err
	}
	return a.media.upsert(ctx, mediaKey(name), entity{
		"path": name, "filename": path.Base(name), "mime": *blob.ContentType,
		"size": size, "width": picture.Width, "height": picture.Height,
	}, aztables.UpdateModeMerge)
}

func (a *account) deleteMedia(ctx context.Context, name string) error {
	row, _, err := a.media.get(ctx, mediaKey(name))
	if err != nil {
		return err
	}
	if uses, _ := row["refCount"].(float64); uses > 0 {
		return fmt.Errorf("%s is in use", name)
	}
	if _, err := a.blobs.DeleteBlob(ctx, "media", name, nil); err != nil {
		return err
	}
	return a.media.remove(ctx, mediaKey(name))
}
