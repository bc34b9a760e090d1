"""Classification whose cases, labels and pictures come from a MedMNIST npz."""
