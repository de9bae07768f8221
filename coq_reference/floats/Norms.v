(** * Dot products and Euclidean norms, in exact arithmetic *)

From KNN.floats Require Export Folds.

Definition norm2 (axes : list nat) (X : nat -> R) : R := sqrt (dot axes X X).

Lemma squared_nonneg axes (X : nat -> R) : 0 <= dot axes X X.
Proof. apply total_nonneg. auto with floats. Qed.

Lemma norm2_nonneg axes X : 0 <= norm2 axes X.
Proof. apply sqrt_pos. Qed.

Lemma norm2_square axes X : norm2 axes X * norm2 axes X = dot axes X X.
Proof. apply sqrt_sqrt, squared_nonneg. Qed.

Lemma root_le x r : 0 <= r -> x <= r * r -> sqrt x <= r.
Proof. intros Hr H. rewrite <- (sqrt_square r Hr). now apply sqrt_le_1_alt. Qed.

Lemma term_le_norm2 axes X i : In i axes -> Rabs (X i) <= norm2 axes X.
Proof.
  intros Hi. rewrite <- sqrt_Rsqr_abs.
  apply sqrt_le_1_alt, (term_le_total Sum _ axes i (fun i => square_nonneg (X i)) Hi).
Qed.

Lemma cauchy_schwarz axes X Y : Rabs (dot axes X Y) <= norm2 axes X * norm2 axes Y.
Proof.
  induction axes as [| i axes IH]; [unfold norm2; simpl; rewrite Rabs_R0, sqrt_0; lra |].
  pose proof (sqrt_cauchy (Rabs (X i)) (norm2 axes X) (Rabs (Y i)) (norm2 axes Y)) as H.
  unfold Rsqr in H. rewrite !abs_square, !norm2_square, <- Rabs_mult in H.
  eapply Rle_trans; [apply Rabs_triang | eapply Rle_trans; [| exact H]]. now apply Rplus_le_compat_l.
Qed.

(** The triangle inequality, for any point [Z] that is no larger on any axis than a sum. *)
Lemma norm2_triangle axes X Y Z : (forall i, In i axes -> Rabs (Z i) <= Rabs (X i) + Rabs (Y i)) ->
  norm2 axes Z <= norm2 axes X + norm2 axes Y.
Proof.
  intros HZ. assert (H : forall i, In i axes -> Z i * Z i <= X i * X i + Y i * Y i + 2 * (Rabs (X i) * Rabs (Y i))).
  { intros i Hi%HZ. rewrite <- (abs_square (X i)), <- (abs_square (Y i)), <- (abs_square (Z i)).
    pose proof (Rabs_pos (Z i)). nra. }
  sum_up H axes. pose proof (cauchy_schwarz axes (fun i => Rabs (X i)) (fun i => Rabs (Y i))) as Hdot%Rabs_le_inv.
  unfold norm2 in Hdot. rewrite !(total_ext _ _ _ _ (fun i => abs_square (_ i))) in Hdot.
  pose proof (norm2_nonneg axes X). pose proof (norm2_nonneg axes Y).
  pose proof (norm2_square axes X). pose proof (norm2_square axes Y). unfold norm2 in *. apply root_le; lra.
Qed.

Lemma norm2_le_scaled axes X Y c : 0 <= c -> (forall i, In i axes -> Rabs (X i) <= c * Rabs (Y i)) ->
  norm2 axes X <= c * norm2 axes Y.
Proof.
  intros Hc HX. assert (H : forall i, In i axes -> X i * X i <= c * c * (Y i * Y i)).
  { intros i Hi%HX. rewrite <- (abs_square (X i)), <- (abs_square (Y i)). pose proof (Rabs_pos (X i)). nra. }
  sum_up H axes. rewrite <- (norm2_square axes Y) in H.
  apply root_le; [apply Rmult_le_pos; [easy | apply norm2_nonneg] | lra].
Qed.

Lemma norm2_le_const axes X r c : 0 <= r -> 0 <= c -> dim axes <= r * r ->
  (forall i, In i axes -> Rabs (X i) <= c) -> norm2 axes X <= r * c.
Proof.
  intros Hr Hc Hdim HX. assert (H : forall i, In i axes -> X i * X i <= c * c)
    by (intros i Hi%HX%Rabs_le_inv; nra).
  apply total_le with (o := Sum) in H. rewrite sum_const in H. pose proof (square_nonneg c). apply root_le; nra.
Qed.
