module github.com/gompi/gompi

go 1.26
