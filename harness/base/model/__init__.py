"""Every value that is stored, or shared between the layers above. All are frozen."""
